<?xml version="1.0" encoding="UTF-8"?>
<!-- Every key of rdistcp's own, with its default. This file is a reference and is not read:
     set a key with -D, in a -conf file, or in rdistcp-site.xml in the Hadoop configuration directory. -->
<configuration>
  <property>
    <name>rdistcp.local</name>
    <value>false</value>
    <description>Copy in the client's process, whatever mapreduce.framework.name says. The flag is --local.</description>
  </property>
  <property>
    <name>rdistcp.max.bandwidth</name>
    <value></value>
    <description>Bytes per second for the whole job, such as 200M, or off. The flag is --max-bandwidth.
      Unset, the ceiling is -m times -bandwidth.</description>
  </property>
  <property>
    <name>rdistcp.fallback</name>
    <value>true</value>
    <description>Under hadoop jar, hand a job to Apache DistCp if only Java knows one of its schemes.
      If false, such a job is refused.</description>
  </property>
  <property>
    <name>rdistcp.listing.copy</name>
    <value></value>
    <description>A path that gets a copy of the job's listing, as a SequenceFile.</description>
  </property>

  <property>
    <name>rdistcp.container.work.files</name>
    <value>2000</value>
    <description>The master asks for one worker container for this many files left to do,</description>
  </property>
  <property>
    <name>rdistcp.container.work.bytes</name>
    <value>1g</value>
    <description>or for this many bytes, whichever gives more. It stops at -m containers, its own included,
      and at two workers for each node of the cluster.</description>
  </property>
  <property>
    <name>rdistcp.worker.small.files</name>
    <value>64</value>
    <description>Files under 8 MiB that one worker copies or compares at once, at most 1024.</description>
  </property>
  <property>
    <name>rdistcp.worker.streams</name>
    <value>4</value>
    <description>Larger files that one worker copies at once. In local mode the default is -m, or 8.</description>
  </property>
  <property>
    <name>rdistcp.divide.from.bytes</name>
    <value>1g</value>
    <description>A file of this size or more is copied in ranges of about a quarter of it, and joined.</description>
  </property>
  <property>
    <name>rdistcp.ec.streams</name>
    <value>2</value>
    <description>Large erasure-coded files that one worker reads at once, and as many that it writes.</description>
  </property>

  <property>
    <name>rdistcp.worker.lease.ms</name>
    <value>30000</value>
    <description>A worker that has not heard from the master for this long stops, and its work is redone.
      At least 2000.</description>
  </property>
  <property>
    <name>rdistcp.rpc.patience.ms</name>
    <value>180000</value>
    <description>How long a call is retried when a NameNode or ResourceManager that has answered before
      is away or in standby. One that has never answered gets two seconds.</description>
  </property>
  <property>
    <name>rdistcp.webhdfs.timeout.ms</name>
    <value>180000</value>
    <description>How long a WebHDFS request may go without progress.</description>
  </property>

  <property>
    <name>rdistcp.tls.ca.file</name>
    <value></value>
    <description>A PEM file on the client with certificates to trust for swebhdfs, beside the system's.</description>
  </property>
  <property>
    <name>rdistcp.tls.ca.pem</name>
    <value></value>
    <description>The same, as text.</description>
  </property>
  <property>
    <name>rdistcp.native.dir</name>
    <value></value>
    <description>The first place where the launcher tries to unpack its library, for hosts whose temporary
      directory is mounted noexec. It is not read from -conf files.</description>
  </property>
  <property>
    <name>rdistcp.apache.distcp.jar</name>
    <value></value>
    <description>Apache's hadoop-distcp jar, for the fallback and for custom listings.
      Unset, it is looked for in share/hadoop/tools/lib.</description>
  </property>
</configuration>
