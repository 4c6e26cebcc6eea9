<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.example</groupId>
  <artifactId>balancing</artifactId>
  <version>1</version>
  <description>A vertex manager and two processors. Builds examples/lib/balancing.jar.</description>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <maven.compiler.release>17</maven.compiler.release>
  </properties>

  <dependencies>
    <!-- Masters and workers bring Tez and Hadoop themselves. -->
    <dependency><groupId>org.apache.tez</groupId><artifactId>tez-mapreduce</artifactId><version>0.10.5</version><scope>provided</scope></dependency>
  </dependencies>

  <build>
    <finalName>balancing</finalName>
    <plugins>
      <plugin><artifactId>maven-resources-plugin</artifactId><version>3.3.1</version></plugin>
      <plugin><artifactId>maven-compiler-plugin</artifactId><version>3.14.0</version></plugin>
      <plugin><artifactId>maven-surefire-plugin</artifactId><version>3.5.3</version></plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <version>3.4.2</version>
        <configuration><outputDirectory>${project.basedir}/../lib</outputDirectory></configuration>
        <executions>
          <execution>
            <id>pick-day</id>
            <goals><goal>jar</goal></goals>
            <configuration>
              <finalName>pick</finalName>
              <classifier>day</classifier>
              <includes><include>**/PickDay*</include></includes>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
