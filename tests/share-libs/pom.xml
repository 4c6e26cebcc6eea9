<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.tezoperator</groupId>
  <artifactId>share-libs</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <description>Copies the share library of an Oozie action into a folder of target. Hadoop's jars come from the runtime.</description>

  <profiles>
    <profile>
      <id>spark</id>
      <properties><folder>spark</folder></properties>
      <dependencies>
        <dependency><groupId>org.apache.spark</groupId><artifactId>spark-core_2.12</artifactId><version>3.5.6</version><exclusions><exclusion><groupId>org.apache.hadoop</groupId><artifactId>*</artifactId></exclusion></exclusions></dependency>
      </dependencies>
    </profile>
    <profile>
      <id>sqoop</id>
      <properties><folder>sqoop</folder></properties>
      <dependencies>
        <dependency><groupId>org.apache.sqoop</groupId><artifactId>sqoop</artifactId><version>1.4.7</version><classifier>hadoop260</classifier><exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions></dependency>
        <dependency><groupId>commons-lang</groupId><artifactId>commons-lang</artifactId><version>2.6</version></dependency>
        <dependency><groupId>com.h2database</groupId><artifactId>h2</artifactId><version>2.3.232</version></dependency>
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
