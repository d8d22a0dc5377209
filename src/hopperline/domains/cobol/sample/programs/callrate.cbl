identification division.
program-id. callrate.
*> Rates one subscriber's calls from lines of "number,seconds,hour".
environment division.
input-output section.
file-control.
    select call-log assign to "CALLLOG"
        organization line sequential
        file status log-status.
data division.
file section.
fd call-log.
01 log-line          pic x(40).
working-storage section.
01 log-status        pic xx.
01 dialled           pic x(16).
01 call-seconds      pic 9(5).
01 start-hour        pic 99.
01 call-minutes      pic 9(4).
01 bundle-left       pic 9(4) value 200.
01 call-band         pic x.
   88 band-free      value "f".
   88 band-abroad    value "i".
   88 band-national  value "n".
01 bill-total        pic 9(5)v99 value 0.
procedure division.
rate-log.
    open input call-log
    perform until log-status not = "00"
        read call-log
            not at end perform parse-line thru add-charge
        end-read
    end-perform
    if log-status = "10" display "call charges " bill-total
    else move 12 to return-code end-if
    close call-log
    stop run.
*> Split the line, then round the duration up to whole minutes.
parse-line.
    initialize dialled call-seconds start-hour
    unstring log-line delimited by "," or space
        into dialled call-seconds start-hour
    end-unstring
    compute call-minutes = (call-seconds + 59) / 60.
*> The leading digits decide the charging band.
find-band.
    evaluate true
        when dialled(1:4) = "0800" or dialled = "112"
            set band-free to true
        when dialled(1:2) = "00" or dialled(1:1) = "+"
            set band-abroad to true
        when other
            set band-national to true
    end-evaluate.
*> National calls use up the inclusive minutes first.
draw-on-bundle.
    if band-national
        if call-minutes > bundle-left
            subtract bundle-left from call-minutes
            move 0 to bundle-left
        else
            subtract call-minutes from bundle-left
            move 0 to call-minutes
        end-if
    end-if.
add-charge.
    evaluate true also start-hour
        when band-abroad also any
            compute bill-total = bill-total + 0.25 + call-minutes * 0.62
        when band-national also 8 thru 18
            compute bill-total = bill-total + call-minutes * 0.11
        when band-national also any
            compute bill-total = bill-total + call-minutes * 0.04
    end-evaluate.
