# A service account that may start applications from the template `clients`, and from no other session.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tez-client
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tez-client
rules:
  - {apiGroups: [tez-operator.io], resources: [tezsessions/client], resourceNames: [clients], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tez-client
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tez-client}
subjects:
  - {kind: ServiceAccount, name: tez-client}
