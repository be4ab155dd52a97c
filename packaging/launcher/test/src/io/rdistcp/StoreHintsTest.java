package io.rdistcp;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.security.alias.CredentialProvider;
import org.apache.hadoop.security.alias.CredentialProviderFactory;
import org.junit.Before;
import org.junit.Rule;
import org.junit.Test;

public class StoreHintsTest {
  private static final String SECRET_KEY = "rdistcp.keystore.fs.s3a.secret.key";
  private static final String JVM_PEM_KEY = "rdistcp.tls.jvm.pem";

  @Rule public final Fixture folder = new Fixture();

  @Before
  public void writeKeystore() throws IOException {
    CredentialProvider keystore = CredentialProviderFactory.getProviders(resolve("unused=").withDefaults()).get(0);
    keystore.createCredentialEntry("fs.s3a.secret.key", "hush".toCharArray());
    keystore.flush();
  }

  @Test
  public void aJobThatMayUseAnObjectStoreGetsSecretsAndIssuers() throws IOException {
    String[][] jobs = {
      {"unused=", "/s s3a://b/t"},
      {"unused=", "/s gs://b/t"},
      {"unused=", "/s abfss://c@a/t"},
      {"unused=", "-f /list /t"},
      {"unused=", "--resume job_1_0001"},
      {"unused=", "--discard=job_1_0001"},
      {"rdistcp.state=s3a://b/state", "/s /t"},
      {"fs.viewfs.mounttable.view.link./t=s3a://b/t", "/s viewfs://view/t"},
    };
    for (String[] job : jobs) {
      List<String> pairs = pairsFor(job[0], job[1]);
      assertEquals(job[1], "hush", pairs.get(pairs.indexOf(SECRET_KEY) + 1));
      assertTrue(job[1], pairs.contains(JVM_PEM_KEY));
    }
  }

  @Test
  public void aJobBetweenClustersGetsNeither() throws IOException {
    List<String> pairs = pairsFor("fs.viewfs.mounttable.view.link./t=hdfs://b/t", "-update hdfs://a/s hdfs://b/t");
    assertFalse(pairs.contains(SECRET_KEY) || pairs.contains(JVM_PEM_KEY));
  }

  @Test
  public void anUnreadableKeystoreDoesNotStopASavedJobThatMayNeedNone() throws IOException {
    folder.write("keys.jceks", "not a keystore");
    assertThrows(Failure.class, () -> pairsFor("unused=", "/s s3a://b/t"));
    assertFalse(pairsFor("unused=", "--resume job_1_0001").contains("rdistcp.keystore.read"));
  }

  private ResolvedSettings resolve(String definition) throws IOException {
    String keystore = "hadoop.security.credential.provider.path=localjceks://file" + folder.file("keys.jceks");
    return Fixture.resolve(null, "D", keystore, "D", definition);
  }

  private List<String> pairsFor(String definition, String command) throws IOException {
    ResolvedSettings settings = resolve(definition);
    List<String> pairs = settings.pairs();
    StoreHints hints = new StoreHints(Arrays.asList(command.split(" ")), pairs);
    Keystores.addTo(pairs, settings, hints);
    TrustStore.addTo(pairs, settings.withoutDefaults(), hints);
    return pairs;
  }
}
