package io.rdistcp;

import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.util.Base64;
import java.util.Collections;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.UserGroupInformation;
import org.slf4j.LoggerFactory;

/** Hands the certificates that Hadoop's clients trust to native code, which reads only PEM. */
final class TrustStore {
  private static final String PEM_KEY = "rdistcp.tls.ca.pem";
  private static final String LOCATION_KEY = "ssl.client.truststore.location";

  private TrustStore() {}

  /** Adds a key and its value to {@code pairs}. A job with no sign of TLS is spared the time. */
  static void addTo(List<String> pairs, Configuration conf, List<String> args) {
    String named = args + conf.get("hadoop.security.key.provider.path", "") + conf.get("fs.defaultFS", "");
    boolean mayUseTls = named.contains("swebhdfs:") || named.contains("hsftp:") || named.contains("https@");
    if (!mayUseTls && !UserGroupInformation.isSecurityEnabled()) {
      return;
    }
    Configuration ssl = new Configuration(false);
    ssl.addResource(conf.getTrimmed("hadoop.ssl.client.conf", "ssl-client.xml"));
    String location = conf.getTrimmed(LOCATION_KEY, ssl.getTrimmed(LOCATION_KEY, ""));
    if (location.isEmpty()) {
      return;
    }
    try {
      Collections.addAll(pairs, PEM_KEY, conf.get(PEM_KEY, "") + "\n" + toPem(location, ssl));
    } catch (IOException | GeneralSecurityException e) {
      // The job may not need it, and says so if it does.
      String warning = Failure.during("Cannot read " + LOCATION_KEY + "=" + location, e).getMessage();
      LoggerFactory.getLogger(ApacheDistCp.MAIN_CLASS).warn(warning);
    }
  }

  private static String toPem(String location, Configuration ssl) throws IOException, GeneralSecurityException {
    KeyStore store = KeyStore.getInstance(ssl.getTrimmed("ssl.client.truststore.type", "jks"));
    try (InputStream file = new FileInputStream(location)) {
      char[] password = ssl.getPassword("ssl.client.truststore.password");
      store.load(file, password == null || password.length == 0 ? null : password);
    }
    StringBuilder pem = new StringBuilder();
    for (String alias : Collections.list(store.aliases())) {
      if (store.getCertificate(alias) != null) {
        pem.append("-----BEGIN CERTIFICATE-----\n");
        pem.append(Base64.getMimeEncoder().encodeToString(store.getCertificate(alias).getEncoded()));
        pem.append("\n-----END CERTIFICATE-----\n");
      }
    }
    return pem.toString();
  }
}
