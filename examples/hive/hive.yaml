# Hive's metastore and HiveServer2. docs/hive.md goes from nothing to Beeline with these.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hive-site
data:
  hive-site.xml: |
    <configuration>
      <!-- The metastore. -->
      <property><name>hive.metastore.uris</name><value>thrift://metastore:9083</value></property>
      <property><name>javax.jdo.option.ConnectionDriverName</name><value>org.postgresql.Driver</value></property>
      <property><name>javax.jdo.option.ConnectionURL</name><value>jdbc:postgresql://metastore-db/metastore</value></property>
      <property><name>javax.jdo.option.ConnectionUserName</name><value>hive</value></property>
      <property><name>javax.jdo.option.ConnectionPassword</name><value>${env.DATABASE_PASSWORD}</value></property>
      <property><name>hive.metastore.event.db.notification.api.auth</name><value>false</value></property>
      <property><name>hive.metastore.client.socket.timeout</name><value>600s</value></property>
      <property><name>hive.metastore.connect.retries</name><value>120</value></property>
      <!-- Folders that Hive and all of Tez's pods must see alike. -->
      <property><name>hive.metastore.warehouse.dir</name><value>file:///data/hive/managed</value></property>
      <property><name>hive.metastore.warehouse.external.dir</name><value>file:///data/hive/external</value></property>
      <property><name>hive.exec.scratchdir</name><value>file:///data/hive/scratch</value></property>
      <property><name>hive.user.install.directory</name><value>file:///data/hive/user</value></property>
      <!-- Queries run on Tez, in a pool of two sessions. So do MapReduce jobs. -->
      <property><name>hive.execution.engine</name><value>tez</value></property>
      <property><name>hive.tez.container.size</name><value>1024</value></property>
      <property><name>mapreduce.framework.name</name><value>yarn</value></property>
      <property><name>hive.server2.enable.doAs</name><value>false</value></property>
      <property><name>hive.server2.tez.initialize.default.sessions</name><value>true</value></property>
      <property><name>hive.server2.tez.default.queues</name><value>default</value></property>
      <property><name>hive.server2.tez.sessions.per.default.queue</name><value>2</value></property>
      <property><name>hive.server2.webui.port</name><value>0</value></property>
      <!-- ACID tables and their compaction. -->
      <property><name>hive.support.concurrency</name><value>true</value></property>
      <property><name>hive.txn.manager</name><value>org.apache.hadoop.hive.ql.lockmgr.DbTxnManager</value></property>
      <property><name>metastore.compactor.initiator.on</name><value>true</value></property>
      <property><name>metastore.compactor.cleaner.on</name><value>true</value></property>
      <property><name>hive.compactor.worker.threads</name><value>1</value></property>
      <property><name>hive.metastore.runworker.in</name><value>hs2</value></property>
    </configuration>
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: metastore
spec:
  selector:
    matchLabels: {app: metastore}
  template:
    metadata:
      labels: {app: metastore}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: schema
          image: tez-hive:4.0.1
          args: [schema]
          env:
            - {name: DATABASE_PASSWORD, valueFrom: {secretKeyRef: {name: metastore-db, key: password}}}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: hive, mountPath: /conf/hive}
      containers:
        - name: metastore
          image: tez-hive:4.0.1
          args: [metastore]
          env:
            - {name: DATABASE_PASSWORD, valueFrom: {secretKeyRef: {name: metastore-db, key: password}}}
          resources:
            requests: {cpu: 100m}
            limits: {memory: 1Gi}
          readinessProbe:
            tcpSocket: {port: 9083}
            periodSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: hive, mountPath: /conf/hive}
            - {name: tez, mountPath: /conf/tez}
            - {name: data, mountPath: /data}
      volumes:
        - {name: hive, configMap: {name: hive-site}}
        - {name: tez, configMap: {name: tez-client}}
        - {name: data, persistentVolumeClaim: {claimName: data}}
---
apiVersion: v1
kind: Service
metadata:
  name: metastore
spec:
  selector: {app: metastore}
  ports: [{port: 9083}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hiveserver2
spec:
  selector:
    matchLabels: {app: hiveserver2}
  template:
    metadata:
      labels: {app: hiveserver2}
    spec:
      serviceAccountName: tez-client
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: hiveserver2
          image: tez-hive:4.0.1
          args: [hiveserver2]
          env: # It queues compactions in the database itself.
            - {name: DATABASE_PASSWORD, valueFrom: {secretKeyRef: {name: metastore-db, key: password}}}
          resources:
            requests: {cpu: 100m}
            limits: {memory: 2Gi}
          readinessProbe:
            tcpSocket: {port: 10000}
            periodSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: hive, mountPath: /conf/hive}
            - {name: tez, mountPath: /conf/tez}
            - {name: data, mountPath: /data}
            - {name: token, mountPath: /var/run/secrets/tez-operator}
      volumes:
        - {name: hive, configMap: {name: hive-site}}
        - {name: tez, configMap: {name: tez-client}}
        - {name: data, persistentVolumeClaim: {claimName: data}}
        - {name: token, projected: {sources: [{serviceAccountToken: {audience: tez-operator, path: token}}]}}
---
apiVersion: v1
kind: Service
metadata:
  name: hiveserver2
spec:
  selector: {app: hiveserver2}
  ports: [{port: 10000}]
