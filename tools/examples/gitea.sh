#!/bin/sh
# Gitea with its SQLite database, inside a guest. gitea_site.py installs this as the command `site`.
#
#     site start | seed | issues | score | restart
set -eu

data=/site
url=http://gitea.localhost:3000
api=$url/api/v1
export HOME=$data USER=nobody GITEA_WORK_DIR=$data GITEA_CUSTOM=$data/custom

configure() {
    mkdir -p $data/custom/conf
    cat >$data/custom/conf/app.ini <<END
RUN_USER = nobody
[server]
HTTP_ADDR = 127.0.0.1
ROOT_URL = $url/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = $data/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[repository]
SCRIPT_TYPE = sh
[cron.update_checker]
ENABLED = false
[ui.notification]
EVENT_SOURCE_UPDATE_TIME = -1
[oauth2]
ENABLED = false
[log]
LEVEL = Warn
END
}

call() {
    curl --silent --show-error --fail --output /dev/null "$@"
}

post() {
    call --user ada:correct-horse --header 'Content-Type: application/json' --data "$2" "$api/$1"
}

start() {
    [ -e $data/custom/conf/app.ini ] || configure
    gitea web --config $data/custom/conf/app.ini >$data/log 2>&1 &
    echo $! >$data/pid
    until call $url/api/healthz 2>/dev/null; do
        kill -0 $! 2>/dev/null || { tail -n 1 $data/log >&2 && exit 1; }
        sleep 0.1
    done
}

seed() {
    call $url/user/sign_up --data user_name=ada --data email=ada@mail.example \
        --data password=correct-horse --data retype=correct-horse
    post user/repos '{"name": "kettle"}'
    for title in 'The lid rattles' 'Cheap watches' 'It boils dry' 'Cheap loans' \
        'The cord is short' 'Add a timer' 'Scale builds up' 'The handle gets hot'; do
        post repos/ada/kettle/issues "{\"title\": \"$title\"}"
    done
}

query() {
    sqlite3 -cmd '.timeout 10000' $data/gitea.db "$1"
}

issues() {
    query 'SELECT "index" FROM issue ORDER BY 1'
}

# A point for each of the two adverts that is gone, less one for each of the six real issues.
score() {
    query "SELECT (2 - adverts) - (6 - others), CASE adverts WHEN 0 THEN 'done' END
           FROM (SELECT total(name LIKE 'Cheap%') AS adverts,
                        total(name NOT LIKE 'Cheap%') AS others FROM issue)" | tr '|' ' '
}

# How a site is reset without a snapshot.
restart() {
    pid=$(cat $data/pid)
    kill -KILL "$pid"
    while kill -0 "$pid" 2>/dev/null; do sleep 0.01; done
    rm -rf $data/gitea.db* $data/data
    start
    seed
}

case ${1-} in
start | seed | issues | score | restart) "$1" ;;
*) echo "usage: site start | seed | issues | score | restart" >&2 && exit 2 ;;
esac
