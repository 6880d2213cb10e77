builtin.module {
  "func.func"() <{sym_name = "f", function_type = (i32) -> i32}> ({
  ^bb1(%x: i32):
    %a = "arith.addi"(%x, %x) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    "func.return"(%a) : (i32) -> ()
  }) : () -> ()
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(golden{does=no_program})",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: false,
      pass_origins: "{\22golden\22:\22golden_passes.py\22}",
      decisions: "{\22golden#1\22:[\22[\\\22advisor\\\22,[{\\\22name\\\22:\\\22x\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},{\\\22name\\\22:\\\22mask\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[2]}],{\\\22name\\\22:\\\22choice\\\22,\\\22type\\\22:\\\22int64_t\\\22,\\\22port\\\22:0,\\\22shape\\\22:[1]},[]]\22,\22[\\\22no-policy\\\22,0,\\\22cannot run ./absent-policy: No such file or directory\\\22]\22]}",
      ops: "4",
      step_seconds: "[0.013411]",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "exception",
      failure.signature: "golden:exception:PolicyError:decide:e5ad9ed8",
      failure.step: "0",
      failure.pass: "golden",
      failure.on: "builtin.module",
      failure.type: "PolicyError",
      failure.message: "cannot run ./absent-policy: No such file or directory",
      failure.traceback: "Traceback (most recent call last):\0A  File \22repro/decisions/channel.py\22, line 56, in open_channel\0A    process = subprocess.Popen(command, stdin=stdin, process_group=watchdog.pid)\0A  File \22subprocess.py\22, line 1026, in Popen.__init__\0A    self._execute_child(args, executable, preexec_fn, close_fds,\0A  File \22subprocess.py\22, line 1950, in Popen._execute_child\0A    raise child_exception_type(errno_num, err_msg, err_filename)\0AFileNotFoundError: [Errno 2] No such file or directory: './absent-policy'\0A\0Awhich led to:\0A\0ATraceback (most recent call last):\0A  File \22repro/decisions/advisor.py\22, line 133, in Advisor._start\0A    self._policy = enrich(factory(inputs, self._topic.decision))\0A  File \22repro/decisions/policy_process.py\22, line 32, in PolicyProcess.__call__\0A    return _ProcessPolicy(self._command, inputs, decision)\0A  File \22repro/decisions/policy_process.py\22, line 42, in _ProcessPolicy.__init__\0A    self._channel = cleanup.enter_context(\0A  File \22contextlib.py\22, line 517, in _BaseExitStack.enter_context\0A    result = _enter(cm)\0A  File \22contextlib.py\22, line 137, in _GeneratorContextManager.__enter__\0A    return next(self.gen)\0A  File \22repro/decisions/channel.py\22, line 58, in open_channel\0A    raise ReproError(f\22cannot run {command[0]}: {error.strerror}\22) from error\0AReproError: cannot run ./absent-policy: No such file or directory\0A\0Awhich led to:\0A\0ATraceback (most recent call last):\0A  File \22golden_passes.py\22, line 202, in Golden.apply\0A    ADVICE[self.does]()\0A  File \22golden_passes.py\22, line 171, in <lambda>\0A    \22no_program\22: lambda: decide(PolicyProcess([\22./absent-policy\22])),\0A  File \22golden_passes.py\22, line 160, in decide\0A    with Advisor([X, MASK], decision, policy=policy, mask=mask) as advisor:\0A  File \22repro/decisions/advisor.py\22, line 60, in Advisor.__init__\0A    self._start(policy, journal.trusted)\0A  File \22repro/decisions/advisor.py\22, line 140, in Advisor._start\0A    raise _failure(failure.error, original)\0APolicyError: cannot run ./absent-policy: No such file or directory\0A"
    }
  }
#-}
