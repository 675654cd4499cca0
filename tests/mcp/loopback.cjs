// server-everything has no setting for its address, and would listen on every one.
const net = require("node:net");
const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (port, ...rest) {
  this.once("listening", () => console.log(`listening on ${this.address().address}`));
  return listen.call(this, Number(port), "127.0.0.1", ...rest);
};
