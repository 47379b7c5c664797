version: "2"
run:
  timeout: 15m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign
  exclusions:
    presets: [std-error-handling]
  settings:
    nolintlint: {require-explanation: true, require-specific: true}
    revive:
      rules:
        - {name: exported, arguments: [disableStutteringCheck]}
        - {name: package-comments}
        - {name: context-as-argument, arguments: [{allowTypesBefore: "*testing.T,testing.TB,*testing.B"}]}
        - {name: error-return}
        - {name: indent-error-flow}
        - {name: receiver-naming}
        - {name: var-naming}
    depguard:
      # A package imports only its own row and the rows above it.
      rules:
        prompts:
          files: ["${base-path}/prompts/**"]
          deny:
            - {pkg: github.com/superagent/superagent/source, desc: source is below prompts}
            - {pkg: github.com/superagent/superagent/policy, desc: policy is below prompts}
            - {pkg: github.com/superagent/superagent/eval, desc: eval is below prompts}
            - {pkg: github.com/superagent/superagent/ticket, desc: ticket is below prompts}
            - {pkg: github.com/superagent/superagent/deliver, desc: deliver is below prompts}
            - {pkg: github.com/superagent/superagent/store, desc: store is below prompts}
            - {pkg: github.com/superagent/superagent/superagent, desc: superagent is below prompts}
        source:
          files: ["${base-path}/source/**"]
          deny:
            - {pkg: github.com/superagent/superagent/policy, desc: policy is below source}
            - {pkg: github.com/superagent/superagent/eval, desc: eval is below source}
            - {pkg: github.com/superagent/superagent/ticket, desc: ticket is below source}
            - {pkg: github.com/superagent/superagent/deliver, desc: deliver is below source}
            - {pkg: github.com/superagent/superagent/store, desc: store is below source}
            - {pkg: github.com/superagent/superagent/superagent, desc: superagent is below source}
        policy:
          files: ["${base-path}/policy/**"]
          deny:
            - {pkg: github.com/superagent/superagent/eval, desc: eval is below policy}
            - {pkg: github.com/superagent/superagent/ticket, desc: ticket is below policy}
            - {pkg: github.com/superagent/superagent/deliver, desc: deliver is below policy}
            - {pkg: github.com/superagent/superagent/store, desc: store is below policy}
            - {pkg: github.com/superagent/superagent/superagent, desc: superagent is below policy}
        eval:
          files: ["${base-path}/eval/**"]
          deny:
            - {pkg: github.com/superagent/superagent/ticket, desc: ticket is below eval}
            - {pkg: github.com/superagent/superagent/deliver, desc: deliver is below eval}
            - {pkg: github.com/superagent/superagent/store, desc: store is below eval}
            - {pkg: github.com/superagent/superagent/superagent, desc: superagent is below eval}
        ticket:
          files: ["${base-path}/ticket/**"]
          deny:
            - {pkg: github.com/superagent/superagent/deliver, desc: deliver is below ticket}
            - {pkg: github.com/superagent/superagent/store, desc: store is below ticket}
            - {pkg: github.com/superagent/superagent/superagent, desc: superagent is below ticket}
        deliver:
          files: ["${base-path}/deliver/**"]
          deny:
            - {pkg: github.com/superagent/superagent/store, desc: store is below deliver}
            - {pkg: github.com/superagent/superagent/superagent, desc: superagent is below deliver}
        store:
          files: ["${base-path}/store/**"]
          deny:
            - {pkg: github.com/superagent/superagent/superagent, desc: superagent is below store}
        no-vendor-sdk:
          list-mode: strict
          files:
            - "${base-path}/prompts/*.go"
            - "${base-path}/source/*.go"
            - "${base-path}/policy/*.go"
            - "${base-path}/eval/*.go"
            - "${base-path}/ticket/*.go"
            - "${base-path}/deliver/*.go"
            - "${base-path}/store/*.go"
            - "${base-path}/superagent/*.go"
            - "!$test"
          allow:
            - $gostd
            - golang.org/x
            - github.com/yuin/goldmark
            - github.com/google/jsonschema-go
            - github.com/superagent/superagent/source/markdown$
            - github.com/superagent/superagent/source/dialect$
            - github.com/superagent/superagent/prompts$
            - github.com/superagent/superagent/source$
            - github.com/superagent/superagent/source/attach$
            - github.com/superagent/superagent/policy$
            - github.com/superagent/superagent/eval$
            - github.com/superagent/superagent/ticket$
            - github.com/superagent/superagent/deliver$
            - github.com/superagent/superagent/deliver/privacy$
            - github.com/superagent/superagent/deliver/review$
            - github.com/superagent/superagent/store$
            - github.com/superagent/superagent/superagent/schedule$
            - github.com/superagent/superagent/superagent/internal/
        life:
          files: ["${base-path}/superagent/internal/life/*.go", "!$test"]
          deny:
            - {pkg: context, desc: the state machine waits for nothing}
            - {pkg: sync, desc: the state machine has no lock}
            - {pkg: github.com/superagent/superagent/store, desc: the state machine has no Store}
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
