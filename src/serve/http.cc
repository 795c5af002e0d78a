// The only source that includes Boost.Beast, which is slow to compile.
#include "serve/http.h"

#include <sys/resource.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <optional>
#include <set>
#include <tuple>

#include "core/fail.h"

namespace forerun::serve {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using namespace std::chrono_literals;
using Executor = asio::io_context::executor_type;
using Socket = asio::basic_stream_socket<asio::ip::tcp, Executor>;
using Timer = asio::basic_waitable_timer<std::chrono::steady_clock,
                                         asio::wait_traits<std::chrono::steady_clock>, Executor>;
using ErrorCode = boost::system::error_code;

constexpr size_t most_connections = 10'000;
constexpr size_t most_header_bytes = 32 << 10;
constexpr size_t small_body_bytes = 64 << 10;  // These get through however much else is held.
constexpr std::chrono::milliseconds longest_header = 10s;
constexpr auto longest_idle = 120s;  // Above what load balancers keep a connection for.
constexpr auto longest_linger = 5s;

asio::ip::tcp::endpoint resolve(asio::io_context& context, const HttpOptions& options) {
  return *asio::ip::tcp::resolver(context)
              .resolve(options.host, std::to_string(options.port))
              .begin();
}

// The soft limit on open files is often 1024, for the sake of `select`.
void allow_many_sockets() {
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
}

}  // namespace

class HttpServer::Listener {
 public:
  Listener(HttpOptions given, Handler handle)
      : options(std::move(given)), handler(std::move(handle)) {}

  void accept();
  void stop();

  HttpOptions options;
  Handler handler;
  std::set<Connection*> connections;
  size_t held_bytes = 0;  // In the bodies of the requests that are not answered yet.
  bool stopping = false;
  asio::io_context context{1};
  asio::basic_socket_acceptor<asio::ip::tcp, Executor> acceptor{context};
  asio::signal_set signals{context, SIGINT, SIGTERM};
  Timer pause{context};
};

// It lives as long as something waits on its behalf: a read, a write, or the handler's answer.
class HttpServer::Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Listener& server, Socket socket)
      : server_(server), socket_(std::move(socket)), timer_(server.context) {
    server_.connections.insert(this);
    ErrorCode ignored;
    std::ignore = socket_.set_option(asio::ip::tcp::no_delay(true), ignored);
  }
  ~Connection() {
    hold(0);
    server_.connections.erase(this);
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  void await_request() {
    if (server_.connections.size() > most_connections) return reject(503, "too many connections");
    if (buffer_.size() > 0) return begin_request();
    buffer_.shrink_to_fit();
    idle_ = true;
    limit_time(longest_idle);
    socket_.async_read_some(buffer_.prepare(4096), then(&Connection::on_first_bytes));
  }

  void close_if_idle() {
    if (ErrorCode ignored; idle_ && socket_.available(ignored) == 0) cancel();
  }

 private:
  using Step = void (Connection::*)(ErrorCode, size_t);

  // One type for all continuations keeps down the templates that are instantiated.
  struct Continuation {
    std::shared_ptr<Connection> self;
    Step step;
    void operator()(ErrorCode error, size_t count) const { ((*self).*step)(error, count); }
  };
  Continuation then(Step step) { return {shared_from_this(), step}; }

  void cancel() {
    ErrorCode ignored;
    std::ignore = socket_.cancel(ignored);
  }

  // After `span`, what the socket waits for is cancelled.
  void limit_time(std::chrono::milliseconds span) {
    timer_.expires_after(span);
    timer_.async_wait([weak = weak_from_this()](ErrorCode error) {
      const auto self = weak.lock();
      if (self && !error && self->is_late()) self->cancel();
    });
  }
  bool is_late() const { return timer_.expiry() <= std::chrono::steady_clock::now(); }

  void hold(size_t bytes) { server_.held_bytes += bytes - std::exchange(held_bytes_, bytes); }

  void on_first_bytes(ErrorCode error, size_t count) {
    idle_ = false;
    buffer_.commit(count);
    if (!error) begin_request();
  }

  void begin_request() {
    parser_.emplace();
    parser_->header_limit(most_header_bytes);
    parser_->body_limit(server_.options.most_body_bytes);
    in_body_ = false;
    limit_time(std::min(longest_header, server_.options.timeout));
    read({}, 0);
  }

  void read(ErrorCode error, size_t /*count*/) {
    if (!error) http::async_read_some(socket_, buffer_, *parser_, then(&Connection::on_read));
  }

  void on_read(ErrorCode error, size_t /*count*/) {
    const size_t most = server_.options.most_body_bytes;
    if (error == http::error::body_limit) {
      return reject(413, fmt::format("the request is larger than {} bytes (--max-request)", most));
    }
    if (error == http::error::header_limit) return reject(431, "the headers are too long");
    if (error == asio::error::operation_aborted || is_late()) {
      return reject(408, "the request did not arrive in time");
    }
    if (error) return reject(400, "the request is not HTTP: " + error.message());

    hold(parser_->get().body().size());
    if (held_bytes_ > small_body_bytes && server_.held_bytes / 8 > most) {
      return reject(503, "too many large requests are under way");
    }
    if (parser_->is_done()) return dispatch();
    if (parser_->is_header_done() && !std::exchange(in_body_, true)) {
      limit_time(server_.options.timeout);
      buffer_.reserve(small_body_bytes);  // Beast reads as much as there is room for.
      if (boost::beast::iequals(parser_->get()[http::field::expect], "100-continue")) {
        return write("HTTP/1.1 100 Continue\r\n\r\n", "", &Connection::read);
      }
    }
    read({}, 0);
  }

  void dispatch() {
    timer_.cancel();
    auto message = parser_->release();
    keep_alive_ = message.keep_alive();
    wants_body_ = message.method() != http::verb::head;
    Request request{wants_body_ ? std::string(message.method_string()) : "GET",
                    std::string(message.target()),
                    {},
                    std::move(message.body())};
    for (const auto& field : message) {
      request.headers.emplace_back(std::string(field.name_string()), std::string(field.value()));
    }
    // The handler's thread hands its share of the connection back, so that it ends on this one.
    auto work = asio::make_work_guard(server_.context);
    server_.handler(
        std::move(request), [self = shared_from_this(), work](Response response) mutable {
          asio::post(work.get_executor(),
                     [self = std::move(self), response = std::move(response)]() mutable {
                       self->respond(std::move(response));
                     });
          work.reset();
        });
  }

  void reject(int status, const std::string& message) {
    keep_alive_ = false;
    wants_body_ = true;
    parser_.reset();
    respond(error_response(status, message));
  }

  void respond(Response response) {
    hold(response.body.size());
    keep_alive_ = keep_alive_ && !server_.stopping;
    std::string head = fmt::format(
        "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: {}\r\n",
        response.status, std::string(http::obsolete_reason(http::int_to_status(response.status))),
        response.content_type, response.body.size(), keep_alive_ ? "keep-alive" : "close");
    for (const auto& [name, value] : response.headers) head += name + ": " + value + "\r\n";
    limit_time(server_.options.timeout);
    write(head + "\r\n", wants_body_ ? std::move(response.body) : "", &Connection::on_written);
  }

  void write(std::string head, std::string body, Step next) {
    head_ = std::move(head);
    body_ = std::move(body);
    const auto unless_late = [this](ErrorCode error, size_t) -> size_t {
      return error || is_late() ? 0 : SIZE_MAX;
    };
    asio::async_write(socket_, std::array{asio::buffer(head_), asio::buffer(body_)}, unless_late,
                      then(next));
  }

  void on_written(ErrorCode error, size_t /*count*/) {
    std::string().swap(body_);
    hold(0);
    if (error || is_late()) return;
    if (keep_alive_ && !server_.stopping) return await_request();
    std::ignore = socket_.shutdown(Socket::shutdown_send, error);
    limit_time(longest_linger);
    if (!parser_) discard({}, 0);
  }

  // Closing on a client that is still sending would reset the connection, and lose the status.
  void discard(ErrorCode error, size_t /*count*/) {
    buffer_.clear();
    if (error || is_late()) return;
    socket_.async_read_some(buffer_.prepare(small_body_bytes), then(&Connection::discard));
  }

  Listener& server_;
  Socket socket_;
  Timer timer_;
  boost::beast::flat_buffer buffer_{2 * small_body_bytes};
  std::optional<http::request_parser<http::string_body>> parser_;
  std::string head_, body_;  // What is being written.
  size_t held_bytes_ = 0;
  bool idle_ = false, in_body_ = false, keep_alive_ = false, wants_body_ = true;
};

void HttpServer::Listener::accept() {
  acceptor.async_accept([this](ErrorCode error, Socket socket) {
    if (stopping) return;
    if (!error) {
      accept();
      std::make_shared<Connection>(*this, std::move(socket))->await_request();
      return;
    }
    // There are no descriptors left, until some connection ends.
    pause.expires_after(100ms);
    pause.async_wait([this](ErrorCode) { accept(); });
  });
}

// A second signal finds its default action again.
void HttpServer::Listener::stop() {
  stopping = true;
  signals.clear();
  acceptor.close();
  for (Connection* connection : connections) connection->close_if_idle();
}

HttpServer::HttpServer(const HttpOptions& options, Handler handler)
    : listener_(std::make_unique<Listener>(options, std::move(handler))) {
  allow_many_sockets();
  try {
    listener_->acceptor = {listener_->context, resolve(listener_->context, options)};
  } catch (const boost::system::system_error& error) {
    misuse("cannot listen on {}, port {}: {}", options.host, options.port, error.code().message());
  }
}

HttpServer::~HttpServer() = default;

std::string HttpServer::address() const {
  const asio::ip::tcp::endpoint end = listener_->acceptor.local_endpoint();
  const std::string host = end.address().to_string();
  return fmt::format("{}:{}", end.address().is_v6() ? "[" + host + "]" : host, end.port());
}

void HttpServer::run() {
  listener_->signals.async_wait([this](ErrorCode, int) { listener_->stop(); });
  listener_->accept();
  while (!listener_->context.stopped()) {
    try {
      listener_->context.run();
    } catch (const std::bad_alloc&) {
      continue;  // Only the connection that needed the memory is lost.
    }
  }
}

}  // namespace forerun::serve
