<?xml version="1.0" encoding="UTF-8"?>
<!-- Both ways to run rdistcp from Oozie 5. docs/schedulers.md says where the jars go. -->
<workflow-app xmlns="uri:oozie:workflow:1.0" name="mirror">
  <global>
    <resource-manager>${resourceManager}</resource-manager>
    <name-node>${nameNode}</name-node>
    <configuration>
      <property>
        <name>mapreduce.job.queuename</name>
        <value>${queue}</value>
      </property>
    </configuration>
  </global>

  <start to="mirror-events"/>

  <!-- Needs nothing but the jar. -->
  <action name="mirror-events">
    <java>
      <main-class>io.rdistcp.Launcher</main-class>
      <arg>-update</arg>
      <arg>-delete</arg>
      <arg>${source}/events</arg>
      <arg>${target}/events</arg>
      <file>${nameNode}/apps/rdistcp/rdistcp.jar</file>
    </java>
    <ok to="mirror-tables"/>
    <error to="fail"/>
  </action>

  <!-- An action as it was written for Apache DistCp. job.properties swaps its sharelib. -->
  <action name="mirror-tables">
    <distcp xmlns="uri:oozie:distcp-action:1.0">
      <arg>-update</arg>
      <arg>-delete</arg>
      <arg>${source}/tables</arg>
      <arg>${target}/tables</arg>
    </distcp>
    <ok to="end"/>
    <error to="fail"/>
  </action>

  <kill name="fail">
    <message>The copy failed: ${wf:errorMessage(wf:lastErrorNode())}</message>
  </kill>
  <end name="end"/>
</workflow-app>
