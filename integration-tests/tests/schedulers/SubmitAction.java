import java.io.File;
import java.io.FileOutputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.Map;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.GenericOptionsParser;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.LocalResource;
import org.apache.hadoop.yarn.api.records.LocalResourceType;
import org.apache.hadoop.yarn.api.records.LocalResourceVisibility;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.URL;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.client.ClientRMProxy;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.util.ConverterUtils;

/**
 * Does the part of Oozie's server: starts Oozie's launcher on YARN, and prints the data that it leaves for the server.
 * Generic options are the action's configuration. The rest is the launcher's main class and the action's arguments.
 */
public final class SubmitAction {
  private static final String LAUNCHER = "hadoop org.apache.oozie.action.hadoop.LauncherAM";

  public static void main(String[] commandLine) throws Exception {
    Configuration action = new JobConf();
    String[] args = new GenericOptionsParser(action, commandLine).getRemainingArgs();
    Path directory = new Path(new File("action-" + UUID.randomUUID()).toURI());
    Map<String, LocalResource> files = new HashMap<>();
    addFile(files, "action.xml", action);
    addFile(files, "launcher.xml", launcherConf(directory, args));
    run(files);

    SequenceFile.Reader.Option file = SequenceFile.Reader.file(new Path(directory, "action-data.seq"));
    try (SequenceFile.Reader data = new SequenceFile.Reader(action, file)) {
      for (Text key = new Text(), value = new Text(); data.next(key, value); ) {
        System.out.println(key + "=" + value);
      }
    }
  }

  private static Configuration launcherConf(Path directory, String[] args) throws Exception {
    Configuration conf = new JobConf();
    conf.set("oozie.job.id", "1-W");
    conf.set("oozie.action.id", "1-W@copy");
    conf.set("oozie.action.recovery.id", "recovery");
    conf.set("oozie.action.dir.path", directory.toString());
    conf.set("oozie.submitter.user", UserGroupInformation.getCurrentUser().getShortUserName());
    conf.set("oozie.launcher.action.main.class", args[0]);
    conf.setInt("oozie.action.main.arg.count", args.length - 1);
    for (int index = 1; index < args.length; index++) {
      conf.set("oozie.action.main.arg." + (index - 1), args[index]);
    }
    return conf;
  }

  private static void addFile(Map<String, LocalResource> files, String name, Configuration conf) throws Exception {
    File file = new File(name);
    try (OutputStream output = new FileOutputStream(file)) {
      conf.writeXml(output);
    }
    files.put(name, LocalResource.newInstance(URL.fromURI(file.toURI()), LocalResourceType.FILE,
        LocalResourceVisibility.APPLICATION, file.length(), file.lastModified()));
  }

  private static void run(Map<String, LocalResource> files) throws Exception {
    Map<String, String> environment = new HashMap<>();
    environment.put("PATH", System.getenv("PATH"));
    environment.put("HADOOP_CONF_DIR", System.getenv("HADOOP_CONF_DIR"));
    environment.put("HADOOP_CLASSPATH", ".:" + System.getenv("HADOOP_CLASSPATH"));
    environment.put("HADOOP_CLIENT_OPTS", "-Xmx1g " + System.getenv().getOrDefault("HADOOP_CLIENT_OPTS", ""));
    String command = LAUNCHER + " ><LOG_DIR>/stdout 2>&1";
    try (YarnClient yarn = YarnClient.createYarnClient()) {
      yarn.init(new JobConf());
      yarn.start();
      ApplicationSubmissionContext launcher = yarn.createApplication().getApplicationSubmissionContext();
      launcher.setResource(Resource.newInstance(2048, 1));
      launcher.setMaxAppAttempts(1);
      launcher.setAMContainerSpec(ContainerLaunchContext.newInstance(
          files, environment, Collections.singletonList(command), null, tokens(yarn), null));
      ApplicationId id = yarn.submitApplication(launcher);
      EnumSet<YarnApplicationState> ended =
          EnumSet.of(YarnApplicationState.FINISHED, YarnApplicationState.FAILED, YarnApplicationState.KILLED);
      while (!ended.contains(yarn.getApplicationReport(id).getYarnApplicationState())) {
        Thread.sleep(200);
      }
    }
  }

  /** The launcher has no Kerberos ticket, only these. */
  private static ByteBuffer tokens(YarnClient yarn) throws Exception {
    if (!UserGroupInformation.isSecurityEnabled()) {
      return null;
    }
    Configuration conf = yarn.getConfig();
    String renewer = conf.get("yarn.resourcemanager.principal");
    Credentials tokens = new Credentials();
    FileSystem.get(conf).addDelegationTokens(renewer, tokens);
    Text service = ClientRMProxy.getRMDelegationTokenService(conf);
    tokens.addToken(service, ConverterUtils.convertFromYarn(yarn.getRMDelegationToken(new Text(renewer)), service));
    DataOutputBuffer bytes = new DataOutputBuffer();
    tokens.writeTokenStorageToStream(bytes);
    return ByteBuffer.wrap(bytes.getData(), 0, bytes.getLength());
  }
}
