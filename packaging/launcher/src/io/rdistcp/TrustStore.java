package io.rdistcp;

import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.util.Base64;
import java.util.Collections;
import java.util.List;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.UserGroupInformation;
import org.slf4j.LoggerFactory;

/** Hands the certificates that Hadoop's clients trust to native code, which reads only PEM. */
final class TrustStore {
  private static final String PEM_KEY = "rdistcp.tls.ca.pem";
  private static final String JVM_PEM_KEY = "rdistcp.tls.jvm.pem";
  private static final String LOCATION_KEY = "ssl.client.truststore.location";

  private TrustStore() {}

  /** Adds keys and their values to {@code pairs}. Loading certificates is slow, so a job without TLS gets none. */
  static void addTo(List<String> pairs, Configuration conf, StoreHints hints) {
    // On a secure cluster, a NameNode may name a key server that needs TLS.
    boolean mayAskHadoop = hints.mayUseHadoopTls() || UserGroupInformation.isSecurityEnabled();
    Configuration ssl = new Configuration(false);
    ssl.addResource(conf.getTrimmed("hadoop.ssl.client.conf", "ssl-client.xml"));
    String location = mayAskHadoop ? conf.getTrimmed(LOCATION_KEY, ssl.getTrimmed(LOCATION_KEY, "")) : "";
    // Hadoop's clients fall back on the JVM's issuers, and its connectors for object stores use only those.
    if (mayAskHadoop && location.isEmpty() || hints.mayUseObjectStore()) {
      addIssuersOfJvm(pairs);
    }
    if (location.isEmpty()) {
      return;
    }
    try {
      Collections.addAll(pairs, PEM_KEY, conf.get(PEM_KEY, "") + "\n" + toPem(location, ssl));
    } catch (IOException | GeneralSecurityException e) {
      warn(LOCATION_KEY + "=" + location, e);
    }
  }

  /** The JVM's issuers are in {@code javax.net.ssl.trustStore}, or else in the JVM's {@code cacerts}. */
  private static void addIssuersOfJvm(List<String> pairs) {
    try {
      TrustManagerFactory factory = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
      factory.init((KeyStore) null);
      StringBuilder pem = new StringBuilder();
      for (TrustManager manager : factory.getTrustManagers()) {
        if (manager instanceof X509TrustManager) {
          for (Certificate issuer : ((X509TrustManager) manager).getAcceptedIssuers()) {
            append(pem, issuer);
          }
        }
      }
      Collections.addAll(pairs, JVM_PEM_KEY, pem.toString());
    } catch (GeneralSecurityException e) {
      warn("the JVM's trust store", e);
    }
  }

  /** Only a warning, since the job may not need the trust store. If it does, its handshake fails. */
  private static void warn(String store, Exception cause) {
    LoggerFactory.getLogger(ApacheDistCp.MAIN_CLASS).warn(Failure.during("Cannot read " + store, cause).getMessage());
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
        append(pem, store.getCertificate(alias));
      }
    }
    return pem.toString();
  }

  private static void append(StringBuilder pem, Certificate certificate) throws GeneralSecurityException {
    pem.append("-----BEGIN CERTIFICATE-----\n");
    pem.append(Base64.getMimeEncoder().encodeToString(certificate.getEncoded()));
    pem.append("\n-----END CERTIFICATE-----\n");
  }
}
