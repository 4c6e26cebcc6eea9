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
