package io.rdistcp;

import org.apache.hadoop.conf.Configuration;

/** Mutes the logger of Hadoop's Configuration. It uses reflection: slf4j cannot set levels, and log4j may be absent. */
final class ConfLogger {
  /** Several jobs may start at once, and only the last of them restores the level. */
  private static int muters;
  private static Object formerLevel;

  private ConfLogger() {}

  static synchronized void mute() {
    try {
      if (muters++ == 0) {
        formerLevel = swapLevel(levels().getField("OFF").get(null));
      }
    } catch (ReflectiveOperationException e) {
      // Without log4j, the logger stays as it is.
    }
  }

  static synchronized void restore() {
    try {
      if (--muters == 0) {
        swapLevel(formerLevel);
      }
    } catch (ReflectiveOperationException e) {
      // Then it was not muted either.
    }
  }

  private static Object swapLevel(Object level) throws ReflectiveOperationException {
    Class<?> loggers = Class.forName("org.apache.log4j.Logger");
    Object logger = loggers.getMethod("getLogger", String.class).invoke(null, Configuration.class.getName());
    Object former = loggers.getMethod("getLevel").invoke(logger);
    loggers.getMethod("setLevel", levels()).invoke(logger, level);
    return former;
  }

  private static Class<?> levels() throws ClassNotFoundException {
    return Class.forName("org.apache.log4j.Level");
  }
}
