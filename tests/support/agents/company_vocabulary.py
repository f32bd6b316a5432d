"""An analyst's knowledge of what log products call each field and event type."""

_FIELDS = """
ParentProcessId=parentospid|parentpid|creatorpid
UtcTime=eventtime|recordedat|timestamp TimeCreated=loggedat|created|timestamp
time=exectime|started|timestamp Computer=device|endpoint|agenthost node=machine|server|agenthost
EventID=eventtype|activity|operation ProcessGuid=entityid|processuid|processkey
ProcessId=ospid|processpid|rawpid Image=executable|processname|binary
CommandLine=cmdline|processargs|command User=runas|processowner|username
LogonId=authid|luid|logonsession ParentProcessGuid=parententityid|parentuid|creatorkey
ParentImage=parentexecutable|parentname|creatorbinary Initiated=isoutbound|egress|outgoing
SourceIp=srcaddr|origip|fromaddress SourcePort=srcport|origport|fromport
DestinationIp=dstaddr|respip|toaddress DestinationPort=dstport|respport|toport
TargetFilename=filepath|writtenfile|outputpath Hash=filehash|digest|checksum
ImageLoaded=modulepath|loadedlibrary|dllpath TargetObject=registrypath|regkey|valuepath
Details=registrydata|regvalue|valuedata TargetUserName=targetaccount|destuser|logonuser
TargetLogonId=newlogonid|targetluid|createdsession LogonType=logonkind|logintype|sessiontype
IpAddress=remoteip|peeraddress|srcaddr IpPort=remoteport|peerport|srcport
SubjectUserName=actinguser|calleraccount|initiator
SubjectLogonId=actinglogonid|callerluid|initiatorsession
TargetServerName=desthost|remoteserver|targetsystem ServiceName=svcname|service|servicelabel
ServiceFileName=svcpath|servicebinary|serviceimage TaskName=task|taskpath|scheduledtask
ShareName=share|sharepath|smbshare RelativeTargetName=relativepath|sharedfile|smbfile
AccessMask=accessrights|desiredaccess|rightsmask AccountName=desktopuser|sessionowner|rdpaccount
LogonID=desktoplogonid|sessionluid|rdpsession
ClientAddress=desktopclient|terminaladdress|rdpclient pid=processid|childpid|execpid
ppid=parentpid|parentid|spawnedby ses=auditsession|sessionid|loginsession
acct=loginname|account|username proctitle=argv|cmdline|command"""
_EVENTS = """
1=processstart|processcreate|exec 3=networkconnect|tcpconnection|netflow
5=processend|processexit|terminate 7=moduleload|imageload|libraryload
11=filecreate|filewrite|filesaved 13=registryset|regwrite|valueset
15=filedownload|streamcreate|download 4624=logonsuccess|userlogon|login
4648=explicitcredentials|outboundlogon|credentialuse
4697=serviceinstall|servicecreate|newservice 4698=taskcreate|taskregister|newtask
4702=taskupdate|taskmodify|taskchanged 4778=sessionreconnect|desktopreconnect|rdpresume
4779=sessiondisconnect|desktopdisconnect|rdpsuspend 5145=shareaccess|smbaccess|sharefileopen"""


def _parse_synonyms(text):
    entries = (entry.split("=") for entry in text.split())
    return {name: synonyms.split("|") for name, synonyms in entries}


# Synonyms are in lower case, without underscores.
FIELD_SYNONYMS = _parse_synonyms(_FIELDS)
EVENT_IDS = {
    synonym: int(event_id)
    for event_id, synonyms in _parse_synonyms(_EVENTS).items()
    for synonym in synonyms
}
