//! Asks the kernel whose socket is at the other end of a connection.

use netlink_packet_core::{NLM_F_REQUEST, NetlinkHeader, NetlinkMessage, NetlinkPayload};
use netlink_packet_sock_diag::{
    AF_INET, AF_INET6, IPPROTO_TCP, SockDiagMessage, TCP_ESTABLISHED, TCP_FIN_WAIT1, TCP_FIN_WAIT2,
    inet::{ExtensionFlags, InetRequest, SocketId, StateFlags},
};
use netlink_sys::{Socket, protocols::NETLINK_SOCK_DIAG};
use procfs::net::{self, TcpState};
use std::{
    fs,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
};
use tokio::net::{TcpListener, TcpStream};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Peer {
    User(u32),
    /// On another host, or in another network namespace.
    Remote(IpAddr),
    /// On this host, but nobody's: it has closed, say.
    Unknown,
}

/// Names the clients of one listener.
pub struct Peers {
    find: fn(Ends) -> Option<Found>,
    /// In a user namespace, this one stands for all users outside it.
    unmapped_uid: Option<u32>,
}

/// A socket's own address, and its peer's.
type Ends = [SocketAddr; 2];

struct Found {
    uid: u32,
    /// One that no process holds any more reads as root's.
    is_held: bool,
    /// It may have shut down its sending side.
    is_connected: bool,
}

impl Peers {
    pub fn of(listener: &TcpListener) -> Self {
        // sock_diag is a module, which a kernel may lack. If it is there, it knows the listener.
        let has_diag = listener.local_addr().is_ok_and(|own| {
            let any = if own.is_ipv4() {
                Ipv4Addr::UNSPECIFIED.into()
            } else {
                Ipv6Addr::UNSPECIFIED.into()
            };
            by_sock_diag([own, SocketAddr::new(any, 0)]).is_some()
        });
        Self {
            find: if has_diag { by_sock_diag } else { by_listing },
            unmapped_uid: unmapped_uid(),
        }
    }

    pub fn at(&self, socket: &TcpStream) -> Peer {
        let (Ok(theirs), Ok(ours)) = (socket.peer_addr(), socket.local_addr()) else {
            return Peer::Unknown;
        };
        let [theirs, ours] = [theirs, ours].map(canonical);
        let is_local =
            theirs.ip().is_loopback() || ours.ip().is_loopback() || theirs.ip() == ours.ip();
        match (self.find)([theirs, ours]) {
            // Had our end been reset meanwhile, another user's new socket could have those addresses.
            Some(Found { uid, is_held: true, is_connected: true })
                if Some(uid) != self.unmapped_uid && socket.peer_addr().is_ok() =>
            {
                Peer::User(uid)
            }
            None if !is_local => Peer::Remote(theirs.ip()),
            _ => Peer::Unknown,
        }
    }
}

/// A socket of either family can have an IPv4 address.
fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}

fn by_sock_diag([own, peer]: Ends) -> Option<Found> {
    let request = SockDiagMessage::InetRequest(InetRequest {
        family: if own.is_ipv4() { AF_INET } else { AF_INET6 },
        protocol: IPPROTO_TCP,
        extensions: ExtensionFlags::empty(),
        states: StateFlags::all(),
        socket_id: SocketId {
            source_address: own.ip(),
            source_port: own.port(),
            destination_address: peer.ip(),
            destination_port: peer.port(),
            interface_id: 0,
            cookie: [0xff; 8],
        },
    });
    let mut request = NetlinkMessage::new(NetlinkHeader::default(), request.into());
    request.header.flags = NLM_F_REQUEST;
    request.finalize();
    let mut bytes = vec![0; request.buffer_len()];
    request.serialize(&mut bytes);

    let (socket, kernel) =
        (Socket::new(NETLINK_SOCK_DIAG).ok()?, netlink_sys::SocketAddr::new(0, 0));
    // Connected, it hears nobody else. The kernel has answered by the time that `send` returns.
    socket.connect(&kernel).and_then(|()| socket.send(&bytes, 0)).ok()?;
    let mut answer = Vec::with_capacity(4096);
    socket.recv(&mut answer, libc::MSG_DONTWAIT).ok()?;
    let NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(found)) =
        NetlinkMessage::deserialize(&answer).ok()?.payload
    else {
        return None;
    };
    // Where there is no such connection, the kernel gives whatever listens on that port.
    let found = Some(found.header).filter(|it| it.socket_id.destination_port == peer.port())?;
    let is_connected = matches!(found.state, TCP_ESTABLISHED | TCP_FIN_WAIT1 | TCP_FIN_WAIT2);
    Some(Found { uid: found.uid, is_held: found.inode != 0, is_connected })
}

/// It takes as long as the host has sockets.
fn by_listing(ends: Ends) -> Option<Found> {
    let mut sockets = [net::tcp, net::tcp6].into_iter().flat_map(|list| list()).flatten();
    let found = sockets.find(|it| [it.local_address, it.remote_address].map(canonical) == ends)?;
    let is_connected =
        matches!(found.state, TcpState::Established | TcpState::FinWait1 | TcpState::FinWait2);
    Some(Found { uid: found.uid, is_held: found.inode != 0, is_connected })
}

fn unmapped_uid() -> Option<u32> {
    let map = fs::read_to_string("/proc/self/uid_map").ok()?;
    let overflow = fs::read_to_string("/proc/sys/kernel/overflowuid").unwrap_or_default();
    let maps_all = map.split_whitespace().eq(["0", "0", "4294967295"]);
    (!maps_all).then(|| overflow.trim().parse().unwrap_or(65534))
}

#[cfg(test)]
mod tests {
    use super::*;
    use socket2::SockRef;
    use std::{io::Write, net::Shutdown, time::Duration};

    #[tokio::test]
    async fn both_ways_name_an_open_socket_of_either_family_and_no_closed_one() {
        let me = Peer::User(rustix::process::geteuid().as_raw());
        let pairs = [
            ("127.0.0.1", "127.0.0.1"),
            ("127.0.0.1", "::ffff:127.0.0.1"),
            ("::ffff:127.0.0.1", "127.0.0.1"),
            ("::1", "::1"),
        ];
        for (server, target) in pairs {
            let listener = TcpListener::bind((server, 0)).await.unwrap();
            let port = listener.local_addr().unwrap().port();
            let listing = Peers { find: by_listing, unmapped_uid: None };
            for peers in [Peers::of(&listener), Peers { find: by_sock_diag, ..listing }, listing] {
                for linger in [None, Some(Duration::ZERO)] {
                    let mut client = std::net::TcpStream::connect((target, port)).unwrap();
                    let (socket, _) = listener.accept().await.unwrap();
                    assert_eq!(peers.at(&socket), me, "{server} from {target}");
                    client.write_all(b"a request").unwrap();
                    client.shutdown(Shutdown::Write).unwrap();
                    assert_eq!(peers.at(&socket), me, "{server} from {target}");
                    SockRef::from(&client).set_linger(linger).unwrap();
                    drop(client);
                    assert_eq!(peers.at(&socket), Peer::Unknown, "{server} from {target}");
                }
            }
        }
    }

    #[tokio::test]
    async fn a_listener_is_not_taken_for_a_client_on_its_port() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let own = listener.local_addr().unwrap();
        assert!(by_sock_diag([own, (Ipv4Addr::UNSPECIFIED, 0).into()]).is_some());
        assert!(by_sock_diag([own, own]).is_none());
    }
}
