# Lets `images` reach the variable that names the sessions' image too.
images:
  - {kind: Deployment, path: spec/template/spec/containers/env/value}
