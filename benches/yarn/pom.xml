<?xml version="1.0" encoding="UTF-8"?>
<!-- The jars of a stock installation. Each profile is one class path, copied to target/bench/PROFILE. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.tezoperator</groupId>
  <artifactId>bench-yarn</artifactId>
  <version>0.2.0</version>
  <packaging>pom</packaging>

  <profiles>
    <profile>
      <id>tez</id>
      <dependencies>
        <dependency><groupId>org.apache.tez</groupId><artifactId>tez-dag</artifactId><version>0.10.5</version></dependency>
        <dependency><groupId>org.apache.tez</groupId><artifactId>tez-examples</artifactId><version>0.10.5</version></dependency>
        <dependency><groupId>org.apache.tez</groupId><artifactId>tez-mapreduce</artifactId><version>0.10.5</version></dependency>
        <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-hdfs-client</artifactId><version>3.4.1</version></dependency>
      </dependencies>
    </profile>
    <profile>
      <id>tpch</id>
      <dependencies>
        <dependency><groupId>io.trino.tpch</groupId><artifactId>tpch</artifactId><version>1.2</version></dependency>
      </dependencies>
    </profile>
    <profile>
      <id>yarn</id>
      <dependencies>
        <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-common</artifactId><version>3.4.1</version></dependency>
        <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-yarn-server-resourcemanager</artifactId><version>3.4.1</version></dependency>
        <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-yarn-server-nodemanager</artifactId><version>3.4.1</version></dependency>
        <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-yarn-server-timelineservice</artifactId><version>3.4.1</version></dependency>
        <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-mapreduce-client-shuffle</artifactId><version>3.4.1</version></dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
