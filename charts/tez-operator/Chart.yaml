apiVersion: v2
name: tez-operator
description: Runs unmodified Apache Tez on Kubernetes, with no YARN
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
