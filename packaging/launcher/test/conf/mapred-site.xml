<configuration>
  <property><name>mapreduce.job.queuename</name><value>site</value></property>
  <property><name>locked</name><value>site</value><final>true</final></property>
</configuration>
