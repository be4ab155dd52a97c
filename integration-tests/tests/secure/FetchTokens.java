import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.yarn.client.ClientRMProxy;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.util.ConverterUtils;

/** Writes the tokens that a scheduler gives to its launcher: the default file system's and the ResourceManager's. */
public class FetchTokens {
  public static void main(String[] args) throws Exception {
    YarnConfiguration conf = new YarnConfiguration();
    Credentials tokens = new Credentials();
    FileSystem.get(conf).addDelegationTokens("hadoop", tokens);
    try (YarnClient yarn = YarnClient.createYarnClient()) {
      yarn.init(conf);
      yarn.start();
      Text service = ClientRMProxy.getRMDelegationTokenService(conf);
      tokens.addToken(service, ConverterUtils.convertFromYarn(yarn.getRMDelegationToken(new Text("hadoop")), service));
    }
    tokens.writeTokenStorageFile(new Path(args[0]), conf);
  }
}
