// dockerode's helpers. All that this prints is the same on the engine and through Gangway.
import {once} from "node:events";
import {createRequire} from "node:module";
import {PassThrough} from "node:stream";
import {buffer, text} from "node:stream/consumers";

const Docker = createRequire(process.env.CLIENTS + "/")("dockerode");
const docker = new Docker();
const say = (...values) => console.log(JSON.stringify(values));
const failure = (promise) => promise.then(() => "none", (error) => error.statusCode);

async function apart(stream) {
  const outputs = [new PassThrough(), new PassThrough()];
  const texts = outputs.map((output) => text(output));
  docker.modem.demuxStream(stream, ...outputs);
  await once(stream, "end");
  outputs.forEach((output) => output.end());
  return Promise.all(texts);
}

const output = new PassThrough();
const [result, ran] = await docker.run("busybox", ["sh", "-c", "echo $A; exit 5"], output, {Env: ["A=1"]});
say(result.StatusCode, await text(output), String(await ran.logs({stdout: true})));
await ran.remove();

const box = await docker.createContainer({
  Image: "busybox", name: "js-box", Cmd: ["cat"], OpenStdin: true, StdinOnce: true,
  Env: ["LARGE=" + "x".repeat(50000)], Labels: {js: "1"}});
const attached = await box.attach({stream: true, hijack: true, stdin: true, stdout: true, stderr: true});
const heard = apart(attached);
attached.write("early ");
await box.start();
say(await failure(box.start()), await failure(docker.getContainer("nothing").inspect()));

const exec = await box.exec({Cmd: ["sh", "-c", "echo ${#LARGE}; echo err >&2; exit 3"], AttachStdout: true, AttachStderr: true});
say(await apart(await exec.start()), (await exec.inspect()).ExitCode);
const talk = await box.exec({Cmd: ["head", "-1"], AttachStdin: true, AttachStdout: true});
const line = await talk.start({stdin: true});
line.write("with no upgrade\n");
say(await apart(line));

const shell = await box.exec({Cmd: ["sh", "-c", "read a; until [ \"$(stty size)\" = '33 111' ]; do sleep 0.05; done; echo $a"],
  Tty: true, AttachStdin: true, AttachStdout: true});
const terminal = await shell.start({hijack: true, stdin: true, Tty: true});
await shell.resize({h: 33, w: 111});
terminal.write("resized\n");
say((await text(terminal)).endsWith("resized\r\n"));

await box.putArchive(await buffer(await box.getArchive({path: "/etc/group"})), {path: "/srv"});
say(await apart(await (await box.exec({Cmd: ["ls", "/srv"], AttachStdout: true})).start()));
say((await docker.listContainers({filters: {label: ["js=1"]}})).map((each) => [each.Names, each.State, each.Command]));
attached.end("late");
say(await heard, (await box.wait()).StatusCode, await failure(box.stop()));
await box.remove();
