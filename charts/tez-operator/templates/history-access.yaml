{{- if (.Values.history).enabled }}
# The API server's proxy does not tell a service who calls, and a client certificate cannot be passed on. So a caller
# first creates a TezLogin, which the policy below holds to the truth, and then shows the secret whose digest names it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tezlogins.history.tez-operator.io
spec:
  group: history.tez-operator.io
  scope: Cluster
  names: {kind: TezLogin, plural: tezlogins}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: Tells the history service who a caller of `kubectl tez` is, for ten minutes.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [username]
              properties:
                username: {type: string, maxLength: 1000}
                uid: {type: string, maxLength: 1000}
                groups: {type: array, items: {type: string}}
                extra: {type: object, additionalProperties: {type: array, items: {type: string}}}
                namespace:
                  description: Where the service is, which the caller learns from this default.
                  type: string
                  maxLength: 63
                  default: {{ .Release.Namespace | quote }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tez-history-login
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [history.tez-operator.io], apiVersions: ["*"], resources: [tezlogins], operations: [CREATE, UPDATE]}
  matchConditions:
    # History takes finalizers off, so that it can delete any login.
    - name: changes-the-spec
      expression: oldObject == null || object.spec != oldObject.spec
  validations:
    - expression: >-
        object.spec.username == request.userInfo.username &&
        object.spec.?uid.orValue('') == request.userInfo.?uid.orValue('') &&
        object.spec.?groups.orValue([]) == request.userInfo.?groups.orValue([]) &&
        object.spec.?extra.orValue({}) == request.userInfo.?extra.orValue({})
      reason: Forbidden
      message: a TezLogin must name its own creator
    # No quota covers a kind that belongs to no namespace, so a login must be small and must go when it is deleted.
    - expression: >-
        !has(object.metadata.finalizers) && !has(object.metadata.ownerReferences) &&
        !has(object.metadata.annotations) && !has(object.metadata.labels)
      reason: Forbidden
      message: a TezLogin has no finalizers, owners, annotations or labels
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tez-history-login
spec:
  policyName: tez-history-login
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tez-history
rules:
  # It creates a forged login, as a dry run, to see that the policy refuses that.
  - {apiGroups: [history.tez-operator.io], resources: [tezlogins], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tez-history
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tez-history}
subjects:
  - {kind: ServiceAccount, name: tez-history, namespace: {{ .Release.Namespace | quote }}}
---
# These two let a user ask. History answers only about the namespaces in which the caller may list TezDags.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tez-history-login
rules:
  - {apiGroups: [history.tez-operator.io], resources: [tezlogins], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tez-history-caller
  namespace: {{ .Release.Namespace | quote }}
rules:
  - {apiGroups: [""], resources: [services/proxy], resourceNames: ["https:tez-history:https"], verbs: [get]}
  # With this, the command line can say why history is down.
  - {apiGroups: [""], resources: [persistentvolumeclaims], resourceNames: [tez-history], verbs: [get]}
{{- if .Values.userGroups }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tez-history-login
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tez-history-login}
subjects: {{- include "groups" .Values.userGroups }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tez-history-caller
  namespace: {{ .Release.Namespace | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tez-history-caller}
subjects: {{- include "groups" .Values.userGroups }}
{{- end }}
{{- end }}
