<?xml version="1.0"?>
<configuration>
  <property><name>hive.execution.engine</name><value>tez</value></property>
  <property><name>hive.tez.container.size</name><value>1024</value></property>
  <property><name>hive.auto.convert.join.noconditionaltask.size</name><value>200000000</value></property>
  <property><name>mapreduce.framework.name</name><value>yarn</value></property>
  <property><name>hive.metastore.warehouse.dir</name><value>file:///data/bench/hive/managed</value></property>
  <property><name>hive.metastore.warehouse.external.dir</name><value>file:///data/bench/hive/external</value></property>
  <property><name>hive.exec.scratchdir</name><value>file:///data/bench/tmp/scratch</value></property>
  <property><name>hive.user.install.directory</name><value>file:///data/bench/hive/user</value></property>
  <property><name>hive.server2.enable.doAs</name><value>false</value></property>
  <property><name>hive.server2.webui.port</name><value>0</value></property>
  <property><name>hive.server2.thrift.bind.host</name><value>localhost</value></property>
  <property><name>hive.driver.parallel.compilation</name><value>true</value></property>
  <!-- A metastore within the server, which keeps the tables' statistics from one run to the next. -->
  <property><name>javax.jdo.option.ConnectionURL</name><value>jdbc:derby:/data/bench/hive/metastore;create=true</value></property>
  <property><name>datanucleus.schema.autoCreateAll</name><value>true</value></property>
  <property><name>hive.metastore.schema.verification</name><value>false</value></property>
  <property><name>hive.metastore.try.direct.sql</name><value>false</value></property>
  <property><name>hive.notification.event.poll.interval</name><value>0s</value></property>
  <property><name>hive.scheduled.queries.executor.enabled</name><value>false</value></property>
  <!-- Every query must reach Tez. -->
  <property><name>hive.fetch.task.conversion</name><value>none</value></property>
  <property><name>hive.compute.query.using.stats</name><value>false</value></property>
  <property><name>hive.query.results.cache.enabled</name><value>false</value></property>
</configuration>
