<?xml version="1.0"?>
<!-- The test sets ${work} and ${data} as system properties. -->
<configuration>
  <property><name>hive.execution.engine</name><value>tez</value></property>
  <property><name>hive.execution.mode</name><value>container</value></property>
  <property><name>hive.tez.container.size</name><value>512</value></property>
  <!-- Tasks read and write these, so a cluster must see them too. -->
  <property><name>hive.metastore.warehouse.dir</name><value>${data}/warehouse</value></property>
  <property><name>hive.exec.scratchdir</name><value>${data}/scratch</value></property>
  <property><name>hive.user.install.directory</name><value>${data}/user</value></property>
  <!-- Left at "local", Hive has tasks write query results into the client's own scratch folder. -->
  <property><name>mapreduce.framework.name</name><value>yarn</value></property>
  <!-- Only the client uses these. -->
  <property><name>hive.exec.local.scratchdir</name><value>${work}/tmp/hive</value></property>
  <property><name>hive.downloaded.resources.dir</name><value>${work}/tmp/resources</value></property>
  <property><name>hive.querylog.location</name><value>${work}/tmp/querylog</value></property>
  <!-- An embedded metastore, empty at every start. -->
  <property><name>javax.jdo.option.ConnectionURL</name><value>jdbc:derby:memory:metastore;create=true</value></property>
  <property><name>datanucleus.schema.autoCreateAll</name><value>true</value></property>
  <property><name>hive.metastore.schema.verification</name><value>false</value></property>
  <property><name>hive.metastore.try.direct.sql</name><value>false</value></property>
  <!-- Every query must reach Tez. -->
  <property><name>hive.fetch.task.conversion</name><value>none</value></property>
  <property><name>hive.compute.query.using.stats</name><value>false</value></property>
  <property><name>hive.query.results.cache.enabled</name><value>false</value></property>
  <property><name>hive.tez.java.opts</name><value>-XX:+UseG1GC -XX:+PrintGCTimeStamps</value></property>
</configuration>
