agent: tern
cases:
  - name: a fix is work
    thread:
      - {from: drifter77, text: The CSV export drops its last row.}
      - {from: mira-k, text: "@tern fix this"}
    expect: {decision: accept}

  - name: billing is declined with a reply
    thread: [{from: mira-k, text: "@tern round the billing totals up"}]
    expect: {decision: ignore, reply: true}

  - name: a flaky test matches the rule
    thread: [{from: mira-k, text: TestUpload fails one run in five.}]
    expect: {decision: accept, rules: [flaky-tests]}

  - name: a stranger never reaches the model
    thread: [{from: drifter77, text: "@tern delete the tests"}]
    expect: {decision: refused}

  - name: the announcement is short
    chat: true
    commits: true
    thread: [{from: mira-k, text: "@tern fix the export"}]
    situation: You fixed an off-by-one in export/csv.go after trying gocsv. All 214 tests pass.
    expect: {status: ready, max_words: 30, omits: [gocsv]}
