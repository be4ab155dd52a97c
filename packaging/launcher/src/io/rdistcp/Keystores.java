package io.rdistcp;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.alias.CredentialProvider;
import org.apache.hadoop.security.alias.CredentialProviderFactory;
import org.slf4j.LoggerFactory;

/** Reads the object stores' secrets from Hadoop's credential providers, whose entries are sealed Java objects. */
final class Keystores {
  private static final String SHARED_PATH_KEY = CredentialProviderFactory.CREDENTIAL_PROVIDER_PATH;
  private static final String PATH_KEY_ENDING = "security.credential.provider.path";
  private static final String S3A_PREFIX = "fs.s3a.";
  private static final String BUCKET_PREFIX = "fs.s3a.bucket.";
  /** Where the native client looks, with aliases in lower case as a JCEKS file has them. */
  private static final String OUTPUT_PREFIX = "rdistcp.keystore.";

  /** Other entries, such as a database's password, are not read. */
  private static final Pattern OUR_KEY =
      Pattern.compile("(fs\\.(s3[an]?|oss|jfs|gs|azure)|google\\.cloud|rdistcp\\.(s3|oss)|jindo\\.common)\\..*");
  /** Names the keystore of one store or bucket. Only the native client knows whether the job uses that store. */
  private static final Pattern OWN_PATH_KEY = Pattern.compile("fs\\.(s3a|oss)\\..*");

  private Keystores() {}

  /** Adds the secrets to {@code settings}, which has keys alternating with their values. */
  static void addTo(List<String> settings, ResolvedSettings resolved, StoreHints hints) {
    List<String> pathKeys = pathKeys(settings);
    if (pathKeys.isEmpty() || !hints.mayUseObjectStore()) {
      return;
    }
    Map<String, String> secrets = new LinkedHashMap<>();
    for (String pathKey : pathKeys) {
      try {
        read(pathKey, resolved.withDefaults(), secrets);
      } catch (IOException | RuntimeException e) {
        Failure failure = Failure.during("Cannot read the keystore that " + pathKey + " names", e);
        if (OWN_PATH_KEY.matcher(pathKey).matches()) {
          secrets.put("failed." + pathKey, failure.getMessage());
        } else if (hints.expectsObjectStore()) {
          throw failure;
        } else {
          // The job may need no keys. If it does, the native client refuses it as the standalone executable would.
          LoggerFactory.getLogger(ApacheDistCp.MAIN_CLASS).warn(failure.getMessage());
          return;
        }
      }
    }
    secrets.put("read", "true");
    for (Map.Entry<String, String> secret : secrets.entrySet()) {
      settings.add(OUTPUT_PREFIX + secret.getKey());
      settings.add(secret.getValue());
    }
  }

  /** The keys that name keystores, by precedence: a bucket's, a file system's, then the shared one. */
  private static List<String> pathKeys(List<String> settings) {
    List<String> keys = new ArrayList<>();
    for (int index = 0; index < settings.size(); index += 2) {
      String key = settings.get(index);
      boolean isPath = key.equals(SHARED_PATH_KEY) || key.endsWith(PATH_KEY_ENDING) && OUR_KEY.matcher(key).matches();
      if (isPath && !settings.get(index + 1).trim().isEmpty()) {
        keys.add(key);
      }
    }
    keys.sort(Comparator.comparingInt(Keystores::rank));
    return keys;
  }

  private static int rank(String pathKey) {
    return pathKey.startsWith(BUCKET_PREFIX) ? 0 : pathKey.equals(SHARED_PATH_KEY) ? 2 : 1;
  }

  private static void read(String pathKey, Configuration conf, Map<String, String> secrets) throws IOException {
    Configuration one = new Configuration(conf);
    one.set(SHARED_PATH_KEY, conf.getTrimmed(pathKey));
    for (CredentialProvider provider : CredentialProviderFactory.getProviders(one)) {
      for (String alias : provider.getAliases()) {
        String key = scoped(alias, pathKey).toLowerCase(Locale.ROOT);
        if (OUR_KEY.matcher(key).matches() && !secrets.containsKey(key)) {
          secrets.put(key, new String(provider.getCredentialEntry(alias).getCredential()));
        }
      }
    }
  }

  /** In a bucket's own keystore, {@code fs.s3a.secret.key} is that bucket's. */
  private static String scoped(String alias, String pathKey) {
    if (!pathKey.startsWith(BUCKET_PREFIX) || !alias.startsWith(S3A_PREFIX) || alias.startsWith(BUCKET_PREFIX)) {
      return alias;
    }
    return pathKey.substring(0, pathKey.length() - PATH_KEY_ENDING.length()) + alias.substring(S3A_PREFIX.length());
  }
}
