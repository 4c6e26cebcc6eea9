package io.tezoperator.steps;

import io.tezoperator.common.Refusal;
import io.tezoperator.proto.NotifyStep;
import io.tezoperator.tokens.FileSystems;
import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import java.util.Properties;
import javax.activation.DataHandler;
import javax.mail.Message;
import javax.mail.MessagingException;
import javax.mail.Session;
import javax.mail.Transport;
import javax.mail.internet.ContentType;
import javax.mail.internet.InternetAddress;
import javax.mail.internet.MimeBodyPart;
import javax.mail.internet.MimeMessage;
import javax.mail.internet.MimeMultipart;
import javax.mail.util.ByteArrayDataSource;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;

/** Mails a `notify` step's text. The settings have Oozie's names, so that a site's own carry over. */
public final class Mail {
  private static final String SMTP = "oozie.email.smtp.";
  private static final int ATTACHMENT_LIMIT = 16 << 20;

  private Mail() {}

  public static void send(NotifyStep step, Configuration conf) throws IOException, Refusal {
    String host = conf.getTrimmed(SMTP + "host", "");
    if (host.isEmpty()) {
      throw new Refusal("InvalidSetting", "notify.email: the session's config needs " + SMTP + "host");
    }
    String user = conf.get(SMTP + "username", "");
    // A password is not sent in the clear unless the settings ask for that.
    String tls = Boolean.toString(conf.getBoolean(SMTP + "starttls.enable", !user.isEmpty()));
    String patience = conf.get(SMTP + "socket.timeout.ms", "30000");
    Properties settings = new Properties();
    settings.setProperty("mail.smtp.host", host);
    settings.setProperty("mail.smtp.port", conf.getTrimmed(SMTP + "port", "25"));
    settings.setProperty("mail.smtp.ssl.checkserveridentity", "true");
    List.of("starttls.enable", "starttls.required").forEach(name -> settings.setProperty("mail.smtp." + name, tls));
    List.of("timeout", "connectiontimeout").forEach(name -> settings.setProperty("mail.smtp." + name, patience));
    try {
      MimeMessage message = compose(Session.getInstance(settings), step, conf);
      if (user.isEmpty()) {
        Transport.send(message);
      } else {
        Transport.send(message, user, conf.get(SMTP + "password", ""));
      }
    } catch (MessagingException e) {
      throw new IOException("the mail was not sent: " + e.toString().replaceAll("\\s+", " "), e);
    }
  }

  private static MimeMessage compose(Session session, NotifyStep step, Configuration conf)
      throws MessagingException, IOException {
    MimeMessage message = new MimeMessage(session);
    message.setFrom(new InternetAddress(conf.get("oozie.email.from.address", "tez-operator@localhost"), true));
    message.setRecipients(Message.RecipientType.TO, addresses(step.getToList()));
    message.setRecipients(Message.RecipientType.CC, addresses(step.getCcList()));
    message.setRecipients(Message.RecipientType.BCC, addresses(step.getBccList()));
    message.setSubject(oneLine(step.getSubject()), "UTF-8");
    String subtype = new ContentType(oneLine(step.getContentType())).getSubType();
    if (step.getAttachmentsCount() == 0) {
      message.setText(step.getText(), "UTF-8", subtype);
      return message;
    }
    MimeBodyPart text = new MimeBodyPart();
    text.setText(step.getText(), "UTF-8", subtype);
    MimeMultipart parts = new MimeMultipart(text);
    int room = ATTACHMENT_LIMIT;
    for (String name : step.getAttachmentsList()) {
      Path path = new Path(name);
      try (InputStream content = FileSystems.of(path, conf).open(path)) {
        byte[] bytes = content.readNBytes(room + 1);
        room -= bytes.length;
        if (room < 0) {
          throw new IOException("the attachments are over " + (ATTACHMENT_LIMIT >> 20) + " MiB");
        }
        MimeBodyPart file = new MimeBodyPart();
        file.setDataHandler(new DataHandler(new ByteArrayDataSource(bytes, "application/octet-stream")));
        file.setFileName(path.getName());
        parts.addBodyPart(file);
      }
    }
    message.setContent(parts);
    return message;
  }

  private static InternetAddress[] addresses(List<String> entries) throws MessagingException {
    return InternetAddress.parse(oneLine(String.join(",", entries)));
  }

  /** A line break would let a value add headers. */
  private static String oneLine(String text) {
    return text.replaceAll("\\p{Cntrl}+", " ");
  }
}
