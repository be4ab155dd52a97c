<!-- The first abfs:// connector that can speak the blob API, which is all that Azurite has. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>rdistcp</groupId>
  <artifactId>abfs-jars</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-azure</artifactId><version>3.5.0</version></dependency>
  </dependencies>
</project>
