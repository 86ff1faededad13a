/* Every name and number here is our own or the broker's. */
#include "helpers/networks/netlink.h"

#include <arpa/inet.h>
#include <errno.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>

#include <linux/if_link.h>
#include <linux/ip.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>

/* No packet leaves the machine, so they can be as large as the loopback's. */
#define MTU 65520
#define CARRIER_TIMEOUT (3 * SECOND)
#define CARRIER_PAUSE_NS 100000

static char buffer[8192] __attribute__((aligned(8)));

struct mnl_socket *netlink_open(void)
{
	struct mnl_socket *netlink = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);

	return netlink && mnl_socket_bind(netlink, 0, MNL_SOCKET_AUTOPID) == 0 ? netlink : NULL;
}

static struct nlmsghdr *begin(uint16_t type, uint16_t flags, const void *header, size_t size)
{
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);

	request->nlmsg_type = type;
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
	memcpy(mnl_nlmsg_put_extra_header(request, size), header, size);
	return request;
}

static int perform(struct mnl_socket *netlink, const struct nlmsghdr *request)
{
	ssize_t size = mnl_socket_sendto(netlink, request, request->nlmsg_len);

	if (size > 0)
		size = mnl_socket_recvfrom(netlink, buffer, sizeof buffer);
	return size < 0 || mnl_cb_run(buffer, (size_t)size, 0, 0, NULL, NULL) < 0 ? -errno : 0;
}

static struct nlmsghdr *begin_device(uint16_t type, uint16_t flags, struct ifinfomsg header)
{
	return begin(type, flags, &header, sizeof header);
}

static struct nlmsghdr *begin_new_device(int index, const char *name)
{
	struct nlmsghdr *request = begin_device(RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL,
						(struct ifinfomsg){ .ifi_index = index });

	mnl_attr_put_strz(request, IFLA_IFNAME, name);
	mnl_attr_put_u32(request, IFLA_MTU, MTU);
	return request;
}

static void put_far_end(struct nlmsghdr *request, const struct cable *cable)
{
	/* So whoever has an address next has the same one, and no peer's ARP entry goes stale. */
	uint8_t hardware[6] = { 0x02, 0x77 };
	struct nlattr *data = mnl_attr_nest_start(request, IFLA_INFO_DATA),
		      *peer = mnl_attr_nest_start(request, VETH_INFO_PEER);
	struct ifinfomsg *header = mnl_nlmsg_put_extra_header(request, sizeof *header);

	header->ifi_index = cable->far_index;
	memcpy(hardware + 2, &(uint32_t){ htonl(cable->far_address) }, sizeof(uint32_t));
	mnl_attr_put_strz(request, IFLA_IFNAME, cable->far_name);
	mnl_attr_put_u32(request, IFLA_MTU, MTU);
	mnl_attr_put(request, IFLA_ADDRESS, sizeof hardware, hardware);
	mnl_attr_put_u32(request, IFLA_NET_NS_FD, (uint32_t)cable->far_namespace);
	mnl_attr_nest_end(request, peer);
	mnl_attr_nest_end(request, data);
}

int netlink_add_cable(struct mnl_socket *netlink, const struct cable *cable)
{
	struct nlmsghdr *request = begin_new_device(cable->near_index, cable->near_name);

	if (cable->bridge)
		mnl_attr_put_u32(request, IFLA_MASTER, (uint32_t)cable->bridge);

	struct nlattr *info = mnl_attr_nest_start(request, IFLA_LINKINFO);

	mnl_attr_put_strz(request, IFLA_INFO_KIND, "veth");
	put_far_end(request, cable);
	mnl_attr_nest_end(request, info);
	return perform(netlink, request);
}

int netlink_add_bridge(struct mnl_socket *netlink, int index)
{
	struct nlmsghdr *request = begin_new_device(index, "bridge");
	struct nlattr *info = mnl_attr_nest_start(request, IFLA_LINKINFO);

	mnl_attr_put_strz(request, IFLA_INFO_KIND, "bridge");
	mnl_attr_nest_end(request, info);
	return perform(netlink, request);
}

int netlink_delete(struct mnl_socket *netlink, const char *name)
{
	struct nlmsghdr *request = begin_device(RTM_DELLINK, 0, (struct ifinfomsg){ 0 });

	mnl_attr_put_strz(request, IFLA_IFNAME, name);
	return perform(netlink, request);
}

static int configure(struct mnl_socket *netlink, int index, uint16_t family)
{
	struct nlmsghdr *request =
		begin_device(RTM_SETLINK, 0, (struct ifinfomsg){ .ifi_index = index });
	struct nlattr *families = mnl_attr_nest_start(request, IFLA_AF_SPEC),
		      *settings = mnl_attr_nest_start(request, family);

	if (family == AF_INET) {
		struct nlattr *values = mnl_attr_nest_start(request, IFLA_INET_CONF);

		mnl_attr_put_u32(request, IPV4_DEVCONF_FORWARDING, 0);
		mnl_attr_nest_end(request, values);
	} else {
		mnl_attr_put_u8(request, IFLA_INET6_ADDR_GEN_MODE, IN6_ADDR_GEN_MODE_NONE);
	}
	mnl_attr_nest_end(request, settings);
	mnl_attr_nest_end(request, families);
	return perform(netlink, request);
}

int netlink_set_up(struct mnl_socket *netlink, int index)
{
	const struct ifinfomsg up = { .ifi_index = index,
				      .ifi_flags = IFF_UP,
				      .ifi_change = IFF_UP };
	int r = configure(netlink, index, AF_INET);

	configure(netlink, index, AF_INET6); /* which a kernel may lack */
	return r < 0 ? r : perform(netlink, begin_device(RTM_SETLINK, 0, up));
}

int netlink_await_carrier(struct mnl_socket *netlink, const char *name)
{
	struct ifreq device = { 0 };

	snprintf(device.ifr_name, sizeof device.ifr_name, "%s", name);
	for (int64_t deadline = clock_after(CARRIER_TIMEOUT); clock_now() < deadline;
	     nanosleep(&(struct timespec){ 0, CARRIER_PAUSE_NS }, NULL)) {
		if (ioctl(mnl_socket_get_fd(netlink), SIOCGIFFLAGS, &device) < 0)
			return -errno;
		if (device.ifr_flags & IFF_RUNNING)
			return 0;
	}
	return -ETIMEDOUT;
}

static int add_address(struct mnl_socket *netlink, struct ifaddrmsg header, const void *address,
		       size_t size)
{
	struct nlmsghdr *request =
		begin(RTM_NEWADDR, NLM_F_CREATE | NLM_F_REPLACE, &header, sizeof header);

	mnl_attr_put(request, IFA_LOCAL, size, address);
	return perform(netlink, request);
}

int netlink_add_address(struct mnl_socket *netlink, int index, uint32_t address, uint8_t bits)
{
	return add_address(netlink,
			   (struct ifaddrmsg){ AF_INET, bits, .ifa_index = (unsigned)index },
			   &(uint32_t){ htonl(address) }, sizeof address);
}

int netlink_add_address_6(struct mnl_socket *netlink, int index, const char *address)
{
	struct in6_addr bytes = { 0 };

	inet_pton(AF_INET6, address, &bytes);
	return add_address(netlink,
			   (struct ifaddrmsg){ AF_INET6, 8 * sizeof bytes, IFA_F_NODAD,
					       .ifa_index = (unsigned)index },
			   &bytes, sizeof bytes);
}

int netlink_add_route(struct mnl_socket *netlink, uint32_t subnet, uint8_t bits, uint32_t gateway)
{
	const struct rtmsg header = { AF_INET, bits, .rtm_table = RT_TABLE_MAIN,
				      .rtm_protocol = RTPROT_STATIC, .rtm_type = RTN_UNICAST };
	struct nlmsghdr *request =
		begin(RTM_NEWROUTE, NLM_F_CREATE | NLM_F_REPLACE, &header, sizeof header);

	mnl_attr_put_u32(request, RTA_DST, htonl(subnet));
	mnl_attr_put_u32(request, RTA_GATEWAY, htonl(gateway));
	return perform(netlink, request);
}
