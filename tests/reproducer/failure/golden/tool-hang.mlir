module {
  %c1_i64 = arith.constant 1 : i64
  %0 = arith.muli %c1_i64, %0 : i64
}

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(canonicalize)",
      disable_threading: true,
      verify_each: true
    },
    xdsl_repro: {
      format_version: "1",
      allow_unregistered_dialect: true,
      ops: "3",
      timeout: "1.0",
      version.python: "3.11.7",
      version.xdsl: "0.75.0",
      version.xdsl_repro: "0.1.0",
      failure.kind: "timeout",
      failure.signature: "pipeline:timeout:Timeout",
      failure.type: "Timeout",
      failure.message: "no result after 1 s",
      failure.traceback: "Stack (most recent call last):\0A  File \22repro\22, line 10, in <module>\0A    sys.exit(main())\0A  File \22repro/cli/main.py\22, line 32, in main\0A    status = args.run(args)\0A  File \22repro/cli/commands.py\22, line 49, in reduce\0A    result = tools.reduce(\0A  File \22repro/triage/reducing.py\22, line 57, in reduce\0A    return reducer.run(list(reductions), jobs=jobs, max_time=max_time, as_test=as_test)\0A  File \22repro/triage/reducer.py\22, line 100, in run\0A    stopped = self._search(search, patterns, confirmer, 4**patience)\0A  File \22repro/triage/reducer.py\22, line 139, in _search\0A    reduction(search)\0A  File \22repro/triage/reduction/attributes.py\22, line 54, in drop_attributes\0A    edit_in_chunks(problem, entries, lambda chunk: [table.pop(key) for table, key in chunk])\0A  File \22repro/triage/reduction/problem.py\22, line 67, in edit_in_chunks\0A    in_chunks(items, lambda chunks: problem.try_edits(partial(edit, chunk) for chunk in chunks))\0A  File \22repro/triage/reduction/problem.py\22, line 58, in in_chunks\0A    hit = try_chunks(left[max(0, stop - size) : stop] for stop in ends)\0A  File \22repro/triage/reduction/problem.py\22, line 67, in <lambda>\0A    in_chunks(items, lambda chunks: problem.try_edits(partial(edit, chunk) for chunk in chunks))\0A  File \22repro/triage/search.py\22, line 94, in try_edits\0A    if (found := self._first_interesting(works())) is None:\0A  File \22repro/triage/search.py\22, line 170, in _first_interesting\0A    running.append((index, work, self._trial(work)))\0A  File \22repro/triage/search.py\22, line 158, in _trial\0A    return Trial(work, self.timeout, memory=self._memory)\0A  File \22repro/triage/trial.py\22, line 53, in __init__\0A    self._child = Child(lambda send: _quietly(work, send, memory))\0A  File \22repro/isolation/child.py\22, line 72, in __init__\0A    _be_child(work, (messages, stack, lifeline), own_group, mask)\0A  File \22repro/isolation/child.py\22, line 209, in _be_child\0A    result = work(send)\0A  File \22repro/triage/trial.py\22, line 53, in <lambda>\0A    self._child = Child(lambda send: _quietly(work, send, memory))\0A  File \22repro/triage/trial.py\22, line 129, in _quietly\0A    outcome = work(send)\0A  File \22repro/triage/search.py\22, line 214, in _attempt\0A    outcome = run()\0A  File \22repro/triage/criteria.py\22, line 33, in try_module\0A    return Outcome(backend.run(module, pipeline, verify_each, send))\0A  File \22repro/triage/tool_backend.py\22, line 87, in run\0A    return self._run_text(self.write(Snapshot(module)), pipeline, verify_each, send)\0A  File \22repro/triage/tool_backend.py\22, line 97, in _run_text\0A    result = self._call(ir, *flags, \22--mlir-timing\22)\0A  File \22repro/triage/tool_backend.py\22, line 123, in _call\0A    return subprocess.run(\0A  File \22subprocess.py\22, line 550, in run\0A    stdout, stderr = process.communicate(input, timeout=timeout)\0A  File \22subprocess.py\22, line 1209, in communicate\0A    stdout, stderr = self._communicate(input, endtime, timeout)\0A  File \22subprocess.py\22, line 2108, in _communicate\0A    ready = selector.select(timeout)\0A  File \22selectors.py\22, line 415, in select\0A    fd_event_list = self._selector.poll(timeout)\0A"
    }
  }
#-}
