package org.apache.hadoop.tools;

import io.rdistcp.Failure;
import java.io.IOException;
import java.lang.reflect.Constructor;
import java.util.Arrays;
import java.util.List;

/** The exceptions for Apache DistCp's exit codes. They are Apache's own classes, where its jar is present. */
final class ApacheExceptions {
  /** For the exit codes -1 to -4. */
  private static final List<String> NAMES = Arrays.asList(
      "InvalidInputException", "DuplicateFileException", "AclsNotSupportedException", "XAttrsNotSupportedException");

  private ApacheExceptions() {}

  static Exception of(int exitCode, String message) {
    if (exitCode >= 0 || exitCode < -NAMES.size()) {
      return new IOException(message);
    }
    try {
      Class<?> type = Class.forName("org.apache.hadoop.tools.CopyListing$" + NAMES.get(-exitCode - 1));
      Constructor<?> constructor = type.getDeclaredConstructor(String.class);
      constructor.setAccessible(true);
      return (Exception) constructor.newInstance(message);
    } catch (ReflectiveOperationException e) {
      return new Failure(exitCode, message, null);
    }
  }

  static int exitCodeOf(Exception error) {
    int index = NAMES.indexOf(error.getClass().getSimpleName());
    return index >= 0 ? -index - 1 : Failure.of(error).exitCode;
  }
}
