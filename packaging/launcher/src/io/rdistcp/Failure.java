package io.rdistcp;

import java.lang.reflect.InvocationTargetException;

/** An error that is reported as one line, with Apache DistCp's exit code for it. */
public final class Failure extends RuntimeException {
  public static final int INVALID_ARGUMENT = -1;
  public static final int UNKNOWN_ERROR = -999;

  private static final long serialVersionUID = 1;
  private static final int MAX_CAUSES = 8;

  public final int exitCode;

  public Failure(int exitCode, String message, Throwable cause) {
    super(message.replaceAll("\\s+", " "), cause);
    this.exitCode = exitCode;
  }

  Failure(String message) {
    this(UNKNOWN_ERROR, message, null);
  }

  /** The message starts with the exception's simple class name, and ends with its root cause if that says more. */
  public static Failure of(Throwable thrown) {
    Throwable error = thrown instanceof InvocationTargetException ? thrown.getCause() : thrown;
    if (error instanceof Failure) {
      return (Failure) error;
    }
    Throwable root = rootCause(error);
    boolean rootIsKnown = root == error || describe(error).contains(String.valueOf(root.getMessage()));
    return new Failure(UNKNOWN_ERROR, describe(error) + (rootIsKnown ? "" : ": " + describe(root)), error);
  }

  /** Says what was being done, and the root cause of its failure. */
  static Failure during(String action, Throwable error) {
    return new Failure(UNKNOWN_ERROR, action + ": " + describe(rootCause(error)), error);
  }

  private static Throwable rootCause(Throwable error) {
    Throwable root = error;
    for (int depth = 0; depth < MAX_CAUSES && root.getCause() != null; depth++) {
      root = root.getCause();
    }
    return root;
  }

  private static String describe(Throwable error) {
    return error.getClass().getSimpleName() + (error.getMessage() == null ? "" : ": " + error.getMessage());
  }
}
