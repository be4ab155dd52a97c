package io.rdistcp;

import java.io.File;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.slf4j.LoggerFactory;

/** One run of the native client, and the calls that it makes back into the JVM. */
final class NativeClient {
  /** Within the 30 seconds that Hadoop and most schedulers allow for a shutdown. */
  private static final int SHUTDOWN_WAIT_SECONDS = 25;

  private final ApacheDistCp apache;
  private final Caller caller;
  /** Has a permit whenever the JVM may exit without waiting for native code to clean up. */
  private final Semaphore outsideNativeCode = new Semaphore(0);

  NativeClient(ApacheDistCp apache, Caller caller) {
    this.apache = apache;
    this.caller = caller;
  }

  int run(List<String> args, ResolvedSettings resolved) throws IOException {
    UserGroupInformation user = UserGroupInformation.getCurrentUser();
    Kerberos kerberos = Identity.hasKerberos(user) ? new Kerberos(user, resolved.withDefaults()) : null;
    List<String> settings = resolved.pairs();
    StoreHints hints = new StoreHints(args, settings);
    Keystores.addTo(settings, resolved, hints);
    TrustStore.addTo(settings, resolved.withoutDefaults(), hints);
    Credentials held = Identity.credentials(user, resolved.withoutDefaults());
    byte[] name = Utf8.encode(Identity.name(user, held));
    byte[] credentials = Identity.serialize(held);
    Thread hook = new ShutdownHook();
    Runtime.getRuntime().addShutdownHook(hook);
    try {
      return runNatively(Utf8.encodeList(args), Utf8.encodeList(settings), name, credentials, kerberos);
    } finally {
      if (kerberos != null) {
        kerberos.cancelClientTokens();
      }
      outsideNativeCode.release();
      try {
        Runtime.getRuntime().removeShutdownHook(hook);
      } catch (IllegalStateException e) {
        // The JVM is shutting down already.
      }
    }
  }

  /** The JVM owns SIGINT and SIGTERM, so this is how the client learns of them. */
  private final class ShutdownHook extends Thread {
    ShutdownHook() {
      super("rdistcp-shutdown");
    }

    @Override
    public void run() {
      if (caller.isDetached()) {
        return;
      }
      caller.stop();
      try {
        outsideNativeCode.tryAcquire(SHUTDOWN_WAIT_SECONDS, TimeUnit.SECONDS);
      } catch (InterruptedException e) {
        interrupt();
      }
    }
  }

  /** Calls the methods below, on this thread. {@code kerberos} is null without a Kerberos login. */
  private native int runNatively(byte[] args, byte[] settings, byte[] user, byte[] credentials, Kerberos kerberos);

  private void info(byte[] logger, byte[] message) {
    LoggerFactory.getLogger(Utf8.decode(logger)).info(Utf8.decode(message));
  }

  private void warn(byte[] logger, byte[] message) {
    LoggerFactory.getLogger(Utf8.decode(logger)).warn(Utf8.decode(message));
  }

  private void error(byte[] logger, byte[] message) {
    LoggerFactory.getLogger(Utf8.decode(logger)).error(Utf8.decode(message));
  }

  /** A PrintStream keeps only the fact that a write has failed. {@code checkError} also flushes. */
  private void print(byte[] text) throws IOException {
    System.out.write(text, 0, text.length);
    if (System.out.checkError()) {
      throw new IOException("it is full or closed");
    }
  }

  private byte[] executable() throws IOException {
    return NativeFiles.executable();
  }

  private byte[] otherExecutable() throws IOException {
    return NativeFiles.otherExecutable();
  }

  private void tellJobId(byte[] jobId) {
    caller.tellJobId(Utf8.decode(jobId));
  }

  private void tell(byte[] news) {
    caller.tell(Utf8.decodeList(news));
  }

  private boolean isStopped() {
    return caller.isStopped();
  }

  private boolean mayLeave() {
    return caller.mayLeave;
  }

  private boolean lacksAcls(byte[] uri) throws IOException {
    return apache.lacksAcls(Utf8.decode(uri));
  }

  private boolean lacksXattrs(byte[] uri) throws IOException {
    return apache.lacksXattrs(Utf8.decode(uri));
  }

  private boolean knowsScheme(byte[] scheme) {
    return apache.knowsScheme(Utf8.decode(scheme));
  }

  private int runApacheDistCp(byte[] args) {
    outsideNativeCode.release();
    try {
      if (!caller.holdsJob) {
        return apache.run(Utf8.decodeList(args));
      }
      if (caller.listing != null) {
        throw new Failure("a subclass's own listing cannot be handed to Apache DistCp; run it with Apache's jar alone");
      }
      caller.tellApacheJob(apache.submit(Utf8.decodeList(args)));
      return 0;
    } finally {
      outsideNativeCode.acquireUninterruptibly();
    }
  }

  private void buildListing(byte[] args, byte[] output) throws IOException {
    if (caller.listing != null) {
      apache.fetchListing(caller.listing, new File(Utf8.decode(output)));
      return;
    }
    outsideNativeCode.release();
    try {
      apache.buildListing(Utf8.decodeList(args), new File(Utf8.decode(output)));
    } finally {
      outsideNativeCode.acquireUninterruptibly();
    }
  }

  /** The message for an exception that one of the methods above has thrown. */
  private byte[] describe(Throwable error) {
    LoggerFactory.getLogger(NativeClient.class).debug("A call from the native client failed", error);
    return Utf8.encode(Failure.of(error).getMessage());
  }
}
