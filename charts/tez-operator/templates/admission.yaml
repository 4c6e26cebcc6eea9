# A session chooses its pods' image, volumes and service account. Without this, so could anyone who may create a DAG.
# The operator creates a schedule's DAGs, so a schedule is checked as they would be.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tez-operator-inline-session
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [tez-operator.io], apiVersions: ["*"], resources: [tezdags, tezschedules], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: changes-the-spec
      expression: oldObject == null || object.spec != oldObject.spec
  variables:
    - name: specs
      expression: >-
        request.resource.resource == 'tezdags' ? [object.spec] : object.spec.steps.map(step, step.spec)
    # Only a change counts, or cancelling such a DAG would need the right too.
    - name: old
      expression: >-
        oldObject == null || request.resource.resource != 'tezdags' ? dyn({}) : oldObject.spec
  validations:
    - expression: >-
        variables.specs.all(spec, spec.?session == variables.old.?session || !has(spec.session)) ||
        authorizer.group('tez-operator.io').resource('tezsessions').namespace(request.namespace).check('create').allowed()
      reason: Forbidden
      message: spec.session needs the right to create a TezSession in this namespace; use sessionRef instead
    - expression: >-
        variables.specs.all(spec, spec.?script.?image == variables.old.?script.?image || !spec.?script.?image.hasValue()) ||
        authorizer.group('tez-operator.io').resource('tezsessions').namespace(request.namespace).check('create').allowed()
      reason: Forbidden
      message: spec.script.image needs the right to create a TezSession in this namespace
    - expression: >-
        request.resource.resource == 'tezdags' ||
        authorizer.group('tez-operator.io').resource('tezdags').namespace(request.namespace).check('create').allowed()
      reason: Forbidden
      message: a TezSchedule needs the right to create a TezDag in this namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tez-operator-inline-session
spec:
  policyName: tez-operator-inline-session
  validationActions: [Deny]
---
# A step's pod mounts the Secret that it names, and its code can read it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tez-operator-driver-tokens
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [tez-operator.io], apiVersions: ["*"], resources: [tezdags, tezschedules], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: changes-the-spec
      expression: oldObject == null || object.spec != oldObject.spec
    - name: is-not-the-operator
      expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:tez-operator'
  variables:
    - name: specs
      expression: >-
        request.resource.resource == 'tezdags' ? [object.spec] : object.spec.steps.map(step, step.spec)
    - name: secrets
      expression: >-
        variables.specs.map(spec, spec.?driver.?tokens.?name.or(spec.?sql.?passwordFrom.?name)
        .or(spec.?notify.?webhook.?urlFrom.?name).orValue('')).filter(name, name != '')
  validations:
    # An expression can afford only two questions to the authorizer.
    - expression: >-
        size(variables.secrets) == 0 || authorizer.group('').resource('secrets').namespace(request.namespace)
        .name(variables.secrets.all(name, name == variables.secrets[0]) ? string(variables.secrets[0]) : '').check('get').allowed()
      reason: Forbidden
      message: >-
        naming a Secret in driver.tokens, passwordFrom or urlFrom needs the right to get that Secret, and naming several needs
        the right to get all of the namespace's
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tez-operator-driver-tokens
spec:
  policyName: tez-operator-driver-tokens
  validationActions: [Deny]
