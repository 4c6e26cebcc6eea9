# A session chooses its pods' image, volumes and service account. Without this, so could anyone who may create a DAG.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tez-operator-inline-session
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [tez-operator.io], apiVersions: ["*"], resources: [tezdags], operations: [CREATE, UPDATE]}
  matchConditions:
    # Only a change counts, or cancelling such a DAG would need the right too.
    - name: brings-a-new-session
      expression: >-
        has(object.spec.session) &&
        (oldObject == null || !has(oldObject.spec.session) || object.spec.session != oldObject.spec.session)
  validations:
    - expression: >-
        authorizer.group('tez-operator.io').resource('tezsessions').namespace(request.namespace).check('create').allowed()
      reason: Forbidden
      message: spec.session needs the right to create a TezSession in this namespace; use sessionRef instead
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tez-operator-inline-session
spec:
  policyName: tez-operator-inline-session
  validationActions: [Deny]
---
# A driver's pod mounts that Secret, and its code can read it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tez-operator-driver-tokens
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [tez-operator.io], apiVersions: ["*"], resources: [tezdags], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: changes-a-driver-with-tokens
      expression: >-
        has(object.spec.driver) && has(object.spec.driver.tokens) && (oldObject == null || object.spec != oldObject.spec)
  validations:
    - expression: >-
        authorizer.group('').resource('secrets').namespace(request.namespace).name(object.spec.driver.tokens.name).check('get').allowed()
      reason: Forbidden
      message: spec.driver.tokens needs the right to get that Secret
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tez-operator-driver-tokens
spec:
  policyName: tez-operator-driver-tokens
  validationActions: [Deny]
