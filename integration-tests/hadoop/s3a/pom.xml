<!-- Hadoop's s3a:// connector, with the AWS SDK bundle that Hadoop ships it with (550 MB). -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>rdistcp</groupId>
  <artifactId>s3a-jars</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-aws</artifactId><version>3.4.1</version></dependency>
  </dependencies>
</project>
