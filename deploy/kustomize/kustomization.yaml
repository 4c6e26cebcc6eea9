# The chart with its default values. An overlay sets the image:
#   images: [{name: tez-operator, newName: REGISTRY/tez-operator}]
resources:
  - ../../charts/tez-operator/definitions
  - operator.yaml
configurations:
  - images.yaml
