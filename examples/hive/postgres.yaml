# A small database for the metastore. In production, point the Service at one that is backed up.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: metastore-db
spec:
  serviceName: metastore-db
  selector:
    matchLabels: {app: metastore-db}
  template:
    metadata:
      labels: {app: metastore-db}
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: postgres
          image: postgres:16
          env:
            - {name: POSTGRES_DB, value: metastore}
            - {name: POSTGRES_USER, value: hive}
            - {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: metastore-db, key: password}}}
            - {name: PGDATA, value: /var/lib/postgresql/data/metastore}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: database, mountPath: /var/lib/postgresql/data}
  volumeClaimTemplates:
    - metadata: {name: database}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 5Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: metastore-db
spec:
  selector: {app: metastore-db}
  ports: [{port: 5432}]
