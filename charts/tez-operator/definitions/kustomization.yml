resources: [tezsessions.yaml, tezdags.yaml, tezqueues.yaml]
