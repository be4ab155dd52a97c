package io.rdistcp;

import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.security.PrivilegedExceptionAction;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.ipc.RPC;
import org.apache.hadoop.mapreduce.security.TokenCache;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.yarn.api.ApplicationClientProtocol;
import org.apache.hadoop.yarn.api.protocolrecords.GetDelegationTokenRequest;
import org.apache.hadoop.yarn.client.ClientRMProxy;
import org.apache.hadoop.yarn.util.ConverterUtils;
import org.slf4j.LoggerFactory;

/** Trades a Kerberos login for delegation tokens, which are all that native code uses. Any thread may call it. */
final class Kerberos {
  private static final String FALLBACK_KEY = "ipc.client.fallback-to-simple-auth-allowed";
  private static final String YARN_PATIENCE_KEY = "yarn.resourcemanager.connect.max-wait.ms";
  private static final String YARN_RETRY_KEY = "yarn.resourcemanager.connect.retry-interval.ms";
  private static final long CANCEL_WAIT_MILLIS = 5000;

  private final UserGroupInformation user;
  private final Configuration conf;
  private final ClassLoader loader = Thread.currentThread().getContextClassLoader();
  /** The client's tokens are apart from the job's, which YARN cancels while the client still has work. */
  private final List<Token<?>> clientTokens = new CopyOnWriteArrayList<>();

  Kerberos(UserGroupInformation user, Configuration conf) {
    this.user = user;
    this.conf = new Configuration(conf);
    // Hadoop would wait 15 minutes in silence.
    this.conf.setLong(YARN_PATIENCE_KEY, conf.getLong("rdistcp.rpc.patience.ms", 180_000));
    this.conf.setLong(YARN_RETRY_KEY, 1000);
  }

  /** Called by native code, like the two methods below. */
  private byte[] forFileSystem(byte[] uri) throws IOException {
    String name = Utf8.decode(uri);
    return keep(asUser("a token for " + name, () -> {
      Credentials tokens = new Credentials();
      FileSystem.get(URI.create(name), conf).addDelegationTokens(user.getShortUserName(), tokens);
      return tokens;
    }));
  }

  private byte[] forResourceManager() throws IOException {
    return keep(asUser("a token for the ResourceManager", () -> {
      ApplicationClientProtocol yarn = ClientRMProxy.createRMProxy(conf, ApplicationClientProtocol.class);
      try {
        GetDelegationTokenRequest request = GetDelegationTokenRequest.newInstance(user.getShortUserName());
        Text service = ClientRMProxy.getRMDelegationTokenService(conf);
        Credentials tokens = new Credentials();
        tokens.addToken(service, ConverterUtils.convertFromYarn(
            yarn.getDelegationToken(request).getRMDelegationToken(), service));
        return tokens;
      } finally {
        RPC.stopProxy(yarn);
      }
    }));
  }

  private byte[] forJob(byte[] uris) throws IOException {
    Set<String> names = new LinkedHashSet<>(Utf8.decodeList(uris));
    names.addAll(conf.getTrimmedStringCollection("mapreduce.job.hdfs-servers"));
    if (conf.getBoolean("yarn.log-aggregation-enable", false)) {
      names.add(conf.get("yarn.nodemanager.remote-app-log-dir", "/tmp/logs"));
    }
    Credentials tokens = user.getCredentials();
    for (String name : names) {
      asUser("a token for " + name, () -> {
        // This skips servers that have a token, names YARN as the renewer, and honours token-renewal.exclude.
        TokenCache.obtainTokensForNamenodes(tokens, new Path[] {new Path(name)}, conf);
        return tokens;
      });
    }
    return Identity.serialize(tokens);
  }

  /** The message for an exception that one of the methods above has thrown. */
  private byte[] describe(Throwable error) {
    LoggerFactory.getLogger(Kerberos.class).debug("Cannot get a token", error);
    return Utf8.encode(Failure.of(error).getMessage());
  }

  /** A server that does not answer cannot hold up the exit: its token lapses by itself. */
  void cancelClientTokens() {
    List<Thread> threads = new ArrayList<>();
    for (Token<?> token : clientTokens) {
      Thread thread = new Thread(() -> cancel(token), "rdistcp-cancel-token");
      thread.setDaemon(true);
      thread.start();
      threads.add(thread);
    }
    long deadline = System.currentTimeMillis() + CANCEL_WAIT_MILLIS;
    try {
      for (Thread thread : threads) {
        thread.join(Math.max(1, deadline - System.currentTimeMillis()));
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private void cancel(Token<?> token) {
    try {
      asUser("rid of a token", () -> {
        token.cancel(conf);
        return null;
      });
    } catch (Failure e) {
      LoggerFactory.getLogger(Kerberos.class).debug(e.getMessage(), e);
    }
  }

  private byte[] keep(Credentials tokens) throws IOException {
    clientTokens.addAll(tokens.getAllTokens());
    return Identity.serialize(tokens);
  }

  private Credentials asUser(String wanted, PrivilegedExceptionAction<Credentials> action) {
    // A thread that native code has attached has no class loader.
    Thread.currentThread().setContextClassLoader(loader);
    try {
      Identity.loggedIn(user).checkTGTAndReloginFromKeytab();
      return user.doAs(action);
    } catch (IOException | InterruptedException | RuntimeException e) {
      Failure failure = Failure.during("Kerberos could not get " + user.getUserName() + " " + wanted, e);
      throw new Failure(failure.exitCode, failure.getMessage() + remedy(failure.getMessage()), e);
    }
  }

  private static String remedy(String cause) {
    if (cause.contains("fall back to SIMPLE") || cause.contains("connecting to secure cluster")) {
      return " Set " + FALLBACK_KEY + "=true to copy with a cluster that has no Kerberos";
    }
    if (cause.contains("invalid Kerberos principal")) {
      return ". For another realm's cluster, set dfs.namenode.kerberos.principal.pattern";
    }
    if (cause.contains("No common protection layer")) {
      return ". hadoop.rpc.protection has to list the level of each cluster";
    }
    return cause.contains("Failed to find any Kerberos tgt") ? ". Run kinit, or set " + Identity.KEYTAB_KEY : "";
  }
}
