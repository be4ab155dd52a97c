package io.rdistcp;

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.File;
import java.io.IOException;
import java.security.PrivilegedExceptionAction;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.SecurityUtil;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.security.token.TokenIdentifier;

/** Who a job runs as, and the tokens that they already hold. */
final class Identity {
  static final String KEYTAB_KEY = "rdistcp.kerberos.keytab";

  private static final String PRINCIPAL_KEY = "rdistcp.kerberos.principal";
  private static final String HDFS_KIND = "HDFS_DELEGATION_TOKEN";
  private static final String TOKEN_FILE_KEY = "mapreduce.job.credentials.binary";

  private Identity() {}

  interface Job extends PrivilegedExceptionAction<Integer> {
    @Override
    Integer run() throws IOException;
  }

  /** Runs the job as the calling thread's user, unless a keytab is set. */
  static int runAsUser(Configuration conf, Job job) throws IOException {
    String keytab = conf.getTrimmed(KEYTAB_KEY, "");
    try {
      return keytab.isEmpty() ? job.run() : logIn(conf, keytab).doAs(job);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw Failure.of(e);
    }
  }

  /** The user's name. A process that has only tokens acts as their owner, whatever its account is called. */
  static String name(UserGroupInformation user, Credentials credentials) throws IOException {
    if (UserGroupInformation.isSecurityEnabled() && !hasKerberos(user)) {
      for (Token<?> token : credentials.getAllTokens()) {
        TokenIdentifier identifier = token.getKind().toString().equals(HDFS_KIND) ? token.decodeIdentifier() : null;
        if (identifier != null && user.equals(UserGroupInformation.getLoginUser())) {
          return identifier.getUser().getShortUserName();
        }
      }
    }
    return user.getShortUserName();
  }

  private static UserGroupInformation logIn(Configuration conf, String keytab) throws IOException {
    String principal = conf.getTrimmed(PRINCIPAL_KEY, "");
    if (principal.isEmpty() || !UserGroupInformation.isSecurityEnabled()) {
      String needs = PRINCIPAL_KEY + ", and hadoop.security.authentication=kerberos in core-site.xml";
      throw new Failure(Failure.INVALID_ARGUMENT, KEYTAB_KEY + " needs " + needs, null);
    }
    UserGroupInformation user;
    try {
      user = UserGroupInformation.loginUserFromKeytabAndReturnUGI(
          SecurityUtil.getServerPrincipal(principal, (String) null), keytab);
    } catch (IOException e) {
      throw Failure.during("Cannot log in as " + principal + " with " + KEYTAB_KEY + "=" + keytab, e);
    }
    String proxied = System.getenv().getOrDefault("HADOOP_PROXY_USER", System.getProperty("HADOOP_PROXY_USER", ""));
    return proxied.isEmpty() ? user : UserGroupInformation.createProxyUser(proxied, user);
  }

  /** The real user behind a proxy user, or else {@code user} itself. */
  static UserGroupInformation loggedIn(UserGroupInformation user) {
    return user.getRealUser() == null ? user : user.getRealUser();
  }

  static boolean hasKerberos(UserGroupInformation user) {
    return UserGroupInformation.isSecurityEnabled() && loggedIn(user).hasKerberosCredentials();
  }

  /** The user's own tokens, plus those of the file that Oozie or {@code -tokenCacheFile} names. */
  static Credentials credentials(UserGroupInformation user, Configuration conf) throws IOException {
    Credentials credentials = user.getCredentials();
    String file = conf.getTrimmed(TOKEN_FILE_KEY, "");
    if (!file.isEmpty()) {
      try {
        credentials.mergeAll(Credentials.readTokenStorageFile(new File(file.replaceFirst("^file:", "")), conf));
      } catch (IOException e) {
        throw Failure.during("Cannot read " + TOKEN_FILE_KEY + "=" + file, e);
      }
    }
    return credentials;
  }

  static byte[] serialize(Credentials credentials) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    if (credentials.numberOfTokens() + credentials.numberOfSecretKeys() > 0) {
      credentials.writeTokenStorageToStream(new DataOutputStream(bytes));
    }
    return bytes.toByteArray();
  }
}
