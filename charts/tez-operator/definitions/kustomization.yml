resources: [tezsessions.yaml, tezdags.yaml, tezschedules.yaml, tezqueues.yaml]
