# Generated from the chart by `make generate`.
{apiVersion: v1, kind: Namespace, metadata: {name: tez-operator}}
---
# Source: tez-operator/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tez-operator
  namespace: "tez-operator"
---
# Source: tez-operator/templates/rbac.yaml
# What it does in each namespace that it serves.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tez-operator-tenants
rules:
  # It creates, hands out, ends and deletes the sessions of DAGs and of stock clients.
  - {apiGroups: [tez-operator.io], resources: [tezsessions], verbs: [get, list, watch, create, update, patch, delete]}
  # It creates and deletes the DAGs of schedules, and patches a finalizer and annotations.
  - {apiGroups: [tez-operator.io], resources: [tezdags], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [tez-operator.io], resources: [tezschedules], verbs: [list, watch, patch]}
  - {apiGroups: [tez-operator.io], resources: [tezsessions/status, tezdags/status, tezschedules/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
  # A pod owns these three, so Kubernetes deletes them with it.
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  # It lists policies to learn whether a namespace denies outgoing traffic.
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [create, list]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [create]}
  # Only a pod's events show that it is pulling its image.
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch, list]}
---
# Source: tez-operator/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tez-operator
rules:
  # Queues select namespaces by their labels.
  - {apiGroups: [tez-operator.io], resources: [tezqueues], verbs: [list, watch]}
  - {apiGroups: [tez-operator.io], resources: [tezqueues/status], verbs: [patch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  # The gateway asks who a stock client is, and what it may do.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
# Source: tez-operator/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tez-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tez-operator}
subjects:
  - {kind: ServiceAccount, name: tez-operator, namespace: "tez-operator"}
---
# Source: tez-operator/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tez-operator-tenants
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tez-operator-tenants}
subjects:
  - {kind: ServiceAccount, name: tez-operator, namespace: "tez-operator"}
---
# Source: tez-operator/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tez-operator
  namespace: "tez-operator"
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [tez-operator-authority, tez-history], verbs: [get]}
  - {apiGroups: [""], resources: [secrets, configmaps, persistentvolumeclaims], verbs: [create]}
  # It makes history's claim, and replaces its pod and its Secret when they are outdated.
  - {apiGroups: ["", apps], resources: [persistentvolumeclaims, statefulsets], resourceNames: [tez-history], verbs: [get]}
  - {apiGroups: [""], resources: [pods, secrets], resourceNames: [tez-history-0, tez-history], verbs: [get, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [tez-operator], verbs: [get, update]}
---
# Source: tez-operator/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tez-operator
  namespace: "tez-operator"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tez-operator}
subjects:
  - {kind: ServiceAccount, name: tez-operator, namespace: "tez-operator"}
---
# Source: tez-operator/templates/operator.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tez-operator
  namespace: "tez-operator"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: tez-operator
      app.kubernetes.io/instance: "tez-operator"
---
# Source: tez-operator/templates/operator.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tez-operator
  namespace: "tez-operator"
  labels:
    app.kubernetes.io/name: tez-operator
    app.kubernetes.io/instance: "tez-operator"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: tez-operator
      app.kubernetes.io/instance: "tez-operator"
  template:
    metadata:
      labels: {"app.kubernetes.io/instance":"tez-operator","app.kubernetes.io/name":"tez-operator"}
      annotations: {}
    spec:
      serviceAccountName: tez-operator
      enableServiceLinks: false
      imagePullSecrets: []
      nodeSelector: {}
      affinity: {}
      tolerations: []
      priorityClassName: ""
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: tez-operator
              app.kubernetes.io/instance: "tez-operator"
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: "tez-operator:0.2.0"
          command:
            - tez-operator
            - controller
            - --certificate-lifetime=2160h
            - --history
            - "--history-claim={\"accessModes\":[\"ReadWriteOnce\"],\"resources\":{\"requests\":{\"storage\":\"10Gi\"}}}"
          env:
            - name: TEZ_OPERATOR_IMAGE
              value: "tez-operator:0.2.0"
            - name: TEZ_OPERATOR_POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: MALLOC_ARENA_MAX
              value: "1"
            - name: RUST_LOG
              value: warn,tez_operator=info
          ports:
            - {name: health, containerPort: 8080}
            - {name: gateway, containerPort: 8443}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 2
          resources: {"limits":{"memory":"512Mi"},"requests":{"cpu":"50m","memory":"64Mi"}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
# Source: tez-operator/templates/gateway.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tez-client
rules:
  - {apiGroups: [tez-operator.io], resources: [tezsessions/client], verbs: [create]}
---
# Source: tez-operator/templates/gateway.yaml
# Whoever attaches to a session can use its tokens.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tez-attach
rules:
  - {apiGroups: [tez-operator.io], resources: [tezsessions/attach], verbs: [create]}
---
# Source: tez-operator/templates/gateway.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tez-operator-trust
  namespace: "tez-operator"
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [tez-operator-trust], verbs: [get]}
---
# Source: tez-operator/templates/gateway.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tez-operator-trust
  namespace: "tez-operator"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tez-operator-trust}
subjects:
  - {kind: Group, apiGroup: rbac.authorization.k8s.io, name: "system:authenticated"}
---
# Source: tez-operator/templates/gateway.yaml
# What stock clients need: an address, whom to trust, and roles to be bound to.
apiVersion: v1
kind: Service
metadata:
  name: tez-operator
  namespace: "tez-operator"
  labels:
    app.kubernetes.io/name: tez-operator
    app.kubernetes.io/instance: "tez-operator"
spec:
  selector:
    app.kubernetes.io/name: tez-operator
    app.kubernetes.io/instance: "tez-operator"
  ports:
    - {name: gateway, port: 443, targetPort: gateway}
    - {name: metrics, port: 8080, targetPort: health}
---
# Source: tez-operator/templates/admission.yaml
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
# Source: tez-operator/templates/admission.yaml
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
      expression: request.userInfo.username != 'system:serviceaccount:tez-operator:tez-operator'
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
# Source: tez-operator/templates/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tez-operator-inline-session
spec:
  policyName: tez-operator-inline-session
  validationActions: [Deny]
---
# Source: tez-operator/templates/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tez-operator-driver-tokens
spec:
  policyName: tez-operator-driver-tokens
  validationActions: [Deny]
---
# Source: tez-operator/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tez-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - {apiGroups: [tez-operator.io], resources: [tezsessions, tezdags, tezschedules], verbs: ["create","update","patch","delete","deletecollection"]}
---
# Source: tez-operator/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tez-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [tez-operator.io], resources: [tezsessions, tezdags, tezschedules], verbs: ["get","list","watch"]}
---
# Source: tez-operator/templates/user-roles.yaml
# Tenants must be able to see which queues there are, and how full.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tez-queue-view
rules:
  - {apiGroups: [tez-operator.io], resources: [tezqueues], verbs: [get, list, watch]}
---
# Source: tez-operator/templates/user-roles.yaml
# These join Kubernetes' own view and edit roles. Whoever has edit can already create pods.
---
# Source: tez-operator/templates/history.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tez-history
  namespace: "tez-operator"
---
# Source: tez-operator/templates/history.yaml
apiVersion: v1
kind: Service
metadata:
  name: tez-history
  namespace: "tez-operator"
spec:
  selector: {app.kubernetes.io/name: tez-history}
  ports:
    - {name: https, port: 443, targetPort: https, appProtocol: https}
---
# Source: tez-operator/templates/history.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tez-history
  namespace: "tez-operator"
spec:
  serviceName: tez-history
  # Helm and Flux do not wait for such a set, whose claim may never be bound. The operator replaces an outdated pod.
  updateStrategy: {type: OnDelete}
  selector:
    matchLabels: {app.kubernetes.io/name: tez-history}
  template:
    metadata:
      labels: {"app.kubernetes.io/name":"tez-history"}
      annotations: {}
    spec:
      serviceAccountName: tez-history
      enableServiceLinks: false
      imagePullSecrets: []
      nodeSelector: {}
      tolerations: []
      priorityClassName: ""
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        fsGroup: 1000
      containers:
        - name: history
          image: "tez-operator:0.2.0"
          command: [tez-operator, history, --max-days=90, --max-size=6Gi]
          env:
            - name: TEZ_HISTORY_DATABASE
              value: sqlite:///history/history.db?mode=rwc
            - name: RUST_LOG
              value: warn,tez_history=info
          ports:
            - {name: https, containerPort: 8443}
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {"limits":{"memory":"512Mi"},"requests":{"cpu":"20m","memory":"32Mi"}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: credentials, mountPath: /etc/tez-operator/credentials}
            - {name: tmp, mountPath: /tmp}
            - {name: history, mountPath: /history}
      volumes:
        - {name: credentials, secret: {secretName: tez-history}}
        - {name: tmp, emptyDir: {}}
        - {name: history, persistentVolumeClaim: {claimName: tez-history}}
---
# Source: tez-operator/templates/history-access.yaml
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
                  default: "tez-operator"
---
# Source: tez-operator/templates/history-access.yaml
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
# Source: tez-operator/templates/history-access.yaml
# These two let a user ask. History answers only about the namespaces in which the caller may list TezDags.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tez-history-login
rules:
  - {apiGroups: [history.tez-operator.io], resources: [tezlogins], verbs: [create]}
---
# Source: tez-operator/templates/history-access.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tez-history
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tez-history}
subjects:
  - {kind: ServiceAccount, name: tez-history, namespace: "tez-operator"}
---
# Source: tez-operator/templates/history-access.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tez-history-caller
  namespace: "tez-operator"
rules:
  - {apiGroups: [""], resources: [services/proxy], resourceNames: ["https:tez-history:https"], verbs: [get]}
  # With this, the command line can say why history is down.
  - {apiGroups: [""], resources: [persistentvolumeclaims], resourceNames: [tez-history], verbs: [get]}
---
# Source: tez-operator/templates/history-access.yaml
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
# Source: tez-operator/templates/history-access.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tez-history-login
spec:
  policyName: tez-history-login
  validationActions: [Deny]
