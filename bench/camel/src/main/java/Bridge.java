import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.List;
import org.apache.avro.generic.GenericRecord;
import org.apache.camel.Exchange;
import org.apache.camel.Message;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.kafka.KafkaConstants;
import org.apache.camel.component.salesforce.AuthenticationType;
import org.apache.camel.component.salesforce.SalesforceComponent;
import org.apache.camel.component.salesforce.SalesforceConstants;
import org.apache.camel.main.Main;

/** Bridges one Salesforce topic to one Kafka topic, as CloudEvents. Settings are system properties. */
public final class Bridge extends RouteBuilder {
  private final String topic = System.getProperty("topic");
  private final String keyField = System.getProperty("keyField");
  private final byte[] version = utf8("1.0");
  private final byte[] source = utf8("/salesforce" + topic);
  private final byte[] type = utf8("com.salesforce" + topic.replace('/', '.'));
  private final byte[] contentType = utf8("application/json");

  private Bridge() {}

  public static void main(String[] arguments) throws Exception {
    SalesforceComponent salesforce = new SalesforceComponent();
    salesforce.setLoginUrl(System.getProperty("loginUrl"));
    salesforce.setAuthenticationType(AuthenticationType.CLIENT_CREDENTIALS);
    salesforce.setClientId(System.getProperty("clientId"));
    salesforce.setClientSecret(System.getProperty("clientSecret"));
    salesforce.setPubSubHost("127.0.0.1");
    salesforce.setPubSubPort(Integer.getInteger("pubSubPort"));

    Main main = new Main();
    main.bind("salesforce", salesforce);
    main.configure().addRoutesBuilder(new Bridge());
    main.run(arguments);
  }

  @Override
  public void configure() {
    from("salesforce:pubSubSubscribe:" + topic + "?replayPreset=EARLIEST&" + System.getProperty("from"))
        .process(this::envelop)
        .to("kafka:" + System.getProperty("to"));
  }

  private void envelop(Exchange exchange) {
    Message message = exchange.getMessage();
    String id = message.getHeader(SalesforceConstants.HEADER_SALESFORCE_PUBSUB_EVENT_ID, String.class);
    Object body = message.getBody();
    // Camel's own JSON is not parsed again for a key, which spares it that work.
    String key = body instanceof GenericRecord event ? keyOf(event) : id;
    message.getHeaders().clear();
    message.setHeader(KafkaConstants.KEY, key);
    message.setHeader("ce_specversion", version);
    message.setHeader("ce_id", utf8(id));
    message.setHeader("ce_source", source);
    message.setHeader("ce_type", type);
    message.setHeader("ce_subject", utf8(key));
    message.setHeader("ce_time", utf8(Instant.now().toString()));
    message.setHeader("content-type", contentType);
    message.setBody(body.toString());
  }

  private String keyOf(GenericRecord event) {
    if (keyField != null) {
      return event.get(keyField).toString();
    }
    GenericRecord header = (GenericRecord) event.get("ChangeEventHeader");
    return ((List<?>) header.get("recordIds")).get(0).toString();
  }

  private static byte[] utf8(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }
}
