<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.tezoperator</groupId>
  <artifactId>storage-for-tests</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <description>Copies the jars of an HDFS server, or of the S3 client, into target/hdfs or target/s3.</description>

  <profiles>
    <profile>
      <id>hdfs</id>
      <properties><folder>hdfs</folder></properties>
      <dependencies>
        <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-common</artifactId><version>3.4.1</version></dependency>
        <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-hdfs</artifactId><version>3.4.1</version></dependency>
        <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-hdfs-client</artifactId><version>3.4.1</version></dependency>
        <!-- Maven would pick Avro's older one. -->
        <dependency><groupId>com.fasterxml.jackson.core</groupId><artifactId>jackson-core</artifactId><version>2.12.7</version></dependency>
      </dependencies>
    </profile>
    <profile>
      <id>s3</id>
      <properties><folder>s3</folder></properties>
      <dependencies>
        <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-aws</artifactId><version>3.4.1</version></dependency>
      </dependencies>
    </profile>
  </profiles>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
        <executions>
          <execution>
            <phase>package</phase>
            <goals><goal>copy-dependencies</goal></goals>
            <configuration><outputDirectory>${project.build.directory}/${folder}</outputDirectory></configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
