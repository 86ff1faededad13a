// A test run with Testcontainers. All that this prints is the same on the engine and through Gangway.
import {once} from "node:events";
import {createRequire} from "node:module";
import {connect} from "node:net";

const require = createRequire(process.env.CLIENTS + "/");
const {GenericContainer, Network, Wait} = require("testcontainers");
const {PostgreSqlContainer} = require("@testcontainers/postgresql");
const say = (...values) => console.log(JSON.stringify(values));
const page = async (web) => (await fetch(`http://${web.getHost()}:${web.getMappedPort(80)}/`)).text();

const network = await new Network().start();
const web = await new GenericContainer("busybox")
  .withNetwork(network).withNetworkAliases("web").withExposedPorts(80)
  .withCopyContentToContainer([{content: "copied before the start", target: "/srv/index.html"}])
  .withCommand(["sh", "-c", "httpd -h /srv; echo ready; exec sleep 600"])
  .withWaitStrategy(Wait.forAll([Wait.forLogMessage("ready"), Wait.forListeningPorts()])).start();
say(await page(web));
// This leaves its containers to the cleaner.
if (process.argv[2] === "abandon") {
  process.exit(0);
}

const database = await new PostgreSqlContainer("test/postgres:15").withNetwork(network)
  .withPassword("throwaway-password").start();
const asked = await database.exec(["psql", "-h", "127.0.0.1", "-U", database.getUsername(), "-Atc", "select 6 * 7"],
  {env: {PGPASSWORD: database.getPassword()}});
say(asked.exitCode, asked.stdout, (await database.exec(["busybox", "wget", "-qO-", "web"])).stdout);

// PostgreSQL answers a request for TLS with one letter.
const socket = connect(database.getPort(), database.getHost());
socket.write(Buffer.from([0, 0, 0, 8, 4, 210, 22, 47]));
say(String((await once(socket, "data"))[0]));
socket.destroy();

const built = await GenericContainer.fromDockerfile("built").build();
const job = await built.withWaitStrategy(Wait.forLogMessage("built")).start();
say((await job.exec(["cat", "/made"])).stdout);
await Promise.all([web.stop(), database.stop(), job.stop()]);
await network.stop();
