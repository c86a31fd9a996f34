#include "host/net/filter.h"

#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/guest_network.h"

struct filter filter_make(const struct egress *egress, struct names *names)
{
    struct filter filter = {.egress = egress,
                            .guest = packet_address(NETWORK_GUEST_ADDRESS),
                            .resolver = packet_address(NETWORK_DNS_ADDRESS),
                            .names = names};
    filter.port_count = egress_ports(egress, filter.ports);
    return filter;
}

static enum filter_action deny(struct filter_result *result, enum net_denial_kind kind)
{
    result->denial.kind = (uint8_t)kind;
    if (kind == NET_DENIED_PORT || kind == NET_DENIED_ADDRESS) {
        result->denial.protocol = result->packet.protocol;
        result->denial.address = result->packet.destination;
        result->denial.port = result->packet.port;
    }
    return FILTER_DENY;
}

static bool allows_port(const struct filter *filter, uint16_t port)
{
    for (size_t i = 0; i < filter->port_count; i++) {
        if (filter->ports[i] == port)
            return true;
    }
    return false;
}

static enum filter_action filter_tcp(const struct filter *filter, struct filter_result *result)
{
    const struct packet *packet = &result->packet;
    bool to_name = names_cover(packet->destination);
    bool opens = (packet->tcp_flags & (TH_SYN | TH_ACK | TH_RST)) == TH_SYN;
    /* No protocol that the gateway carries has urgent data. */
    if (packet->tcp_flags & TH_URG)
        return deny(result, NET_DENIED_FRAME);
    if (to_name && allows_port(filter, packet->port))
        return opens ? FILTER_OPEN : FILTER_PASS;
    if (!(packet->tcp_flags & TH_RST))
        packet_tcp_reset(packet, &result->reply);
    return deny(result, to_name ? NET_DENIED_PORT : NET_DENIED_ADDRESS);
}

static enum filter_action filter_dns(const struct filter *filter, struct filter_result *result)
{
    struct dns_query query;
    if (!dns_parse(result->packet.payload, result->packet.payload_length, &query))
        return deny(result, NET_DENIED_FRAME);
    bool local = query.is_host_name && egress_is_local(filter->egress, query.name);
    bool allowed = local || (query.is_host_name && egress_allows_name(filter->egress, query.name));
    struct in_addr address = {htonl(INADDR_LOOPBACK)}; /* the guest's own */
    if (allowed && !local)
        address = names_assign(filter->names, query.name,
                               egress_passes_through(filter->egress, query.name));
    AUTO_BUFFER struct buffer answer = {0};
    dns_answer(&query, allowed ? &address : NULL, &answer);
    packet_udp_reply(&result->packet, &answer, &result->reply);
    if (allowed)
        return FILTER_QUIET;
    memcpy(result->denial.name, query.name, strlen(query.name));
    result->repeats_denial = !query.wants_address;
    return deny(result, NET_DENIED_NAME);
}

static enum filter_action filter_other(const struct filter *filter, struct filter_result *result)
{
    const struct packet *packet = &result->packet;
    bool is_icmp = packet->protocol == IPPROTO_ICMP;
    bool is_ping = is_icmp && packet->payload_length > 0 && packet->payload[0] == ICMP_ECHO;
    /* A resolver that has had its answer refuses the later ones. */
    if (is_icmp && !is_ping && packet->destination.s_addr == filter->resolver.s_addr)
        return FILTER_QUIET;
    if (!is_icmp || is_ping)
        packet_icmp_prohibited(packet, &result->reply);
    return deny(result, NET_DENIED_ADDRESS);
}

enum filter_action filter_frame(const struct filter *filter, const uint8_t *frame, size_t length,
                                struct filter_result *result)
{
    *result = (struct filter_result){0};
    const struct packet *packet = &result->packet;
    if (!packet_parse(frame, length, &result->packet) ||
        packet->source.s_addr != filter->guest.s_addr)
        return deny(result, NET_DENIED_FRAME);
    if (packet->protocol == IPPROTO_TCP)
        return filter_tcp(filter, result);
    if (packet->protocol == IPPROTO_UDP && packet->port == DNS_PORT &&
        packet->destination.s_addr == filter->resolver.s_addr)
        return filter_dns(filter, result);
    return filter_other(filter, result);
}
