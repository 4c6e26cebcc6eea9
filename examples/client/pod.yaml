# Runs the ordered word count of the tez-examples jar as a stock client. The operator's image has Tez and the client jar.
apiVersion: v1
kind: Pod
metadata:
  name: first-client
spec:
  restartPolicy: Never
  serviceAccountName: tez-client
  automountServiceAccountToken: false
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: client
      image: tez-operator:0.2.0
      command:
        - java
        - -cp
        - /conf:/opt/tez-operator/client/*:/opt/tez-operator/lib/*
        - -Dlog4j.configuration=tez-operator-log4j.properties
        - org.apache.tez.examples.OrderedWordCount
        - /data/input
        - /data/sorted-counts
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: conf, mountPath: /conf}
        - {name: token, mountPath: /var/run/secrets/tez-operator}
        - {name: data, mountPath: /data}
  volumes:
    - {name: conf, configMap: {name: tez-client}}
    - {name: token, projected: {sources: [{serviceAccountToken: {audience: tez-operator, path: token}}]}}
    - {name: data, persistentVolumeClaim: {claimName: data}}
