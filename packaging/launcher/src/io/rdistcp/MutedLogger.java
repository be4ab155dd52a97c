package io.rdistcp;

import java.lang.reflect.Method;

/** Silences a log4j logger for a while. slf4j cannot set levels, and log4j need not be what lies behind it. */
final class MutedLogger {
  private Object logger;
  private Object formerLevel;
  private Method setLevel;

  MutedLogger(String name) {
    try {
      Class<?> loggers = Class.forName("org.apache.log4j.Logger");
      Class<?> levels = Class.forName("org.apache.log4j.Level");
      logger = loggers.getMethod("getLogger", String.class).invoke(null, name);
      formerLevel = loggers.getMethod("getLevel").invoke(logger);
      setLevel = loggers.getMethod("setLevel", levels);
      setLevel.invoke(logger, levels.getField("OFF").get(null));
    } catch (ReflectiveOperationException e) {
      setLevel = null;
    }
  }

  void restore() {
    if (setLevel != null) {
      try {
        setLevel.invoke(logger, formerLevel);
      } catch (ReflectiveOperationException e) {
        throw Failure.of(e);
      }
    }
  }
}
