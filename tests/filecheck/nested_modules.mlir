// RUN: repro-opt %s -p 'builtin.module(builtin.module(test-module-pass))' --generate-reproducer=%t
// RUN: filecheck %s < %t

module @inner_mod1 { module @foo {} }

// CHECK: module @inner_mod1
// CHECK: module @foo {
// CHECK: pipeline: "builtin.module(builtin.module(test-module-pass))"
