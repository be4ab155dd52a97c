package io.rdistcp;

import java.io.DataInputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.net.URLConnection;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.function.Supplier;

/** The library and the executable that the jar carries for each platform. */
final class NativeFiles {
  private static final String LIBRARY = "librdistcp_jni.so";
  private static final String EXECUTABLE = "rdistcp";
  private static final int READ_BYTES = 64 << 10;

  private static boolean loaded;

  private NativeFiles() {}

  /** Tries one place after another, since hardened hosts mount some of them noexec. */
  static synchronized void loadLibrary(Supplier<String> configuredDirectory) {
    if (loaded) {
      return;
    }
    URL library = find(LIBRARY);
    List<String> failures = new ArrayList<>();
    for (String directory : candidates(configuredDirectory.get())) {
      try {
        loadThrough(Paths.get(directory).toAbsolutePath(), library);
        loaded = true;
        return;
      } catch (IOException | InvalidPathException | UnsatisfiedLinkError e) {
        failures.add(directory + " (" + Failure.of(e).getMessage() + ")");
      }
    }
    throw new Failure("Cannot load the native library from " + String.join(", ", failures) + ". Set "
        + Settings.NATIVE_DIRECTORY_KEY + " to a writable directory on a mount without noexec");
  }

  static byte[] executable() throws IOException {
    return read(find(EXECUTABLE));
  }

  /** The executable for the other of x86-64 and ARM. Empty if the jar was built for only one. */
  static byte[] otherExecutable() throws IOException {
    String other = platform().equals("linux-x86_64") ? "linux-aarch64" : "linux-x86_64";
    URL executable = NativeFiles.class.getResource("/native/" + other + "/" + EXECUTABLE);
    return executable == null ? new byte[0] : read(executable);
  }

  private static byte[] read(URL file) throws IOException {
    URLConnection resource = file.openConnection();
    try (DataInputStream content = new DataInputStream(resource.getInputStream())) {
      byte[] bytes = new byte[resource.getContentLength()];
      // In pieces, since a stream takes a native buffer of the size that it is asked for.
      for (int offset = 0; offset < bytes.length; offset += READ_BYTES) {
        content.readFully(bytes, offset, Math.min(READ_BYTES, bytes.length - offset));
      }
      return bytes;
    }
  }

  private static List<String> candidates(String configuredDirectory) {
    List<String> directories = new ArrayList<>();
    if (!configuredDirectory.isEmpty()) {
      directories.add(configuredDirectory);
    }
    directories.add(System.getProperty("java.io.tmpdir"));
    String cache = System.getenv("XDG_CACHE_HOME");
    directories.add(cache == null || cache.isEmpty() ? System.getProperty("user.home") + "/.cache" : cache);
    directories.add(System.getProperty("user.dir"));
    return directories;
  }

  /** The file is deleted as soon as it is loaded, so not even a killed JVM leaves it behind. */
  private static void loadThrough(Path parent, URL library) throws IOException {
    // Files.createTempDirectory would spend time on seeding SecureRandom. A name that is taken only fails this try.
    Path directory = parent.resolve("rdistcp-" + Long.toHexString(System.nanoTime()));
    Set<PosixFilePermission> ownerOnly = PosixFilePermissions.fromString("rwx------");
    Files.createDirectory(directory, PosixFilePermissions.asFileAttribute(ownerOnly));
    File file = directory.resolve(LIBRARY).toFile();
    try (InputStream content = library.openStream()) {
      Files.copy(content, file.toPath());
      System.load(file.getPath());
    } finally {
      // NFS refuses while the library is mapped, which is no reason to fail.
      file.delete();
      directory.toFile().delete();
    }
  }

  private static URL find(String name) {
    URL resource = NativeFiles.class.getResource("/native/" + platform() + "/" + name);
    if (resource == null) {
      throw new Failure("This jar has no " + name + " for " + platform());
    }
    return resource;
  }

  private static String platform() {
    String architecture = System.getProperty("os.arch");
    String system = System.getProperty("os.name").toLowerCase(Locale.ROOT);
    return system + "-" + (architecture.equals("amd64") ? "x86_64" : architecture);
  }
}
