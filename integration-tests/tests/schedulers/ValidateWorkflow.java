import java.io.File;
import java.util.stream.Stream;
import javax.xml.XMLConstants;
import javax.xml.transform.Source;
import javax.xml.transform.stream.StreamSource;
import javax.xml.validation.SchemaFactory;

/** Checks a workflow file against Oozie's schemas. */
public final class ValidateWorkflow {
  public static void main(String[] args) throws Exception {
    Source[] schemas = Stream.of("/oozie-workflow-1.0.xsd", "/distcp-action-1.0.xsd")
        .map(name -> new StreamSource(ValidateWorkflow.class.getResource(name).toString()))
        .toArray(Source[]::new);
    SchemaFactory.newInstance(XMLConstants.W3C_XML_SCHEMA_NS_URI)
        .newSchema(schemas)
        .newValidator()
        .validate(new StreamSource(new File(args[0])));
  }
}
