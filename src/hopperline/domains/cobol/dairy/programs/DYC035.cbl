       IDENTIFICATION DIVISION.
       PROGRAM-ID. DYC035.
      *----------------------------------------------------------
      * TRANSACTION DY35.  LIST A MEMBER'S COLLECTIONS, EIGHT TO
      * A PAGE.  PF6 WRITES OFF THE LAST ONE LISTED.
      *----------------------------------------------------------
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       01  WS-RESP                 PIC S9(8) COMP.
       01  WS-ROW                  PIC S9(4) COMP.
       01  WS-PAGE-LTRS            PIC S9(7) COMP-3.
       01  WS-PREV-LTRS            PIC 9(5).
       01  WS-SWING                PIC S9(5) COMP-3.
       01  WS-BROWSE-SW            PIC X.
           88  WS-MORE             VALUE 'M'.
           88  WS-DONE             VALUE 'D'.
       01  WS-LINE.
           05  WL-DATE             PIC X(9).
           05  WL-LITRES           PIC ZZ,ZZ9B.
           05  WL-TEMP             PIC -Z9.9B.
           05  WL-NOTE             PIC X(8).
           05  WL-FLAG             PIC XX.
       COPY DYCOMM.
       COPY DYCOLL REPLACING ==:P:== BY ==COL==.
       COPY DYM03.
       COPY DFHAID.
       LINKAGE SECTION.
       01  DFHCOMMAREA             PIC X(100).
       PROCEDURE DIVISION.
       0000-MAIN.
           MOVE DFHCOMMAREA TO CA-AREA
           MOVE LOW-VALUES TO CLSTO
           EVALUATE EIBAID
               WHEN DFHPF3
                   SET CA-FIRST TO TRUE
                   EXEC CICS XCTL PROGRAM('DYC010')
                        COMMAREA(CA-AREA) END-EXEC
               WHEN DFHPF6
                   PERFORM 4000-WRITE-OFF
               WHEN OTHER
                   PERFORM 1000-POSITION
                   PERFORM 2000-NEXT-TICKET UNTIL WS-DONE
           END-EVALUATE
           PERFORM 8000-SEND-LIST.
       1000-POSITION.
           IF EIBAID = DFHPF8 AND CA-SHOWN
               MOVE CA-LAST-KEY TO COL-KEY
               ADD 1 TO COL-SEQ
           ELSE
               MOVE CA-MEMBER TO COL-MEMBER
               MOVE CA-TODAY TO COL-DATE
               MOVE '01' TO COL-DATE(7:2)
               MOVE 0 TO COL-SEQ
           END-IF
           MOVE 0 TO WS-ROW WS-PAGE-LTRS WS-PREV-LTRS
           SET WS-MORE TO TRUE
           EXEC CICS STARTBR FILE('DYCOLL') RIDFLD(COL-KEY)
                RESP(WS-RESP) END-EXEC.
       2000-NEXT-TICKET.
           EXEC CICS READNEXT FILE('DYCOLL') INTO(COL-REC)
                RIDFLD(COL-KEY) RESP(WS-RESP) END-EXEC
           IF WS-RESP NOT = DFHRESP(NORMAL)
              OR COL-MEMBER NOT = CA-MEMBER
               MOVE 'DY351I END OF COLLECTIONS' TO CA-MSG
               SET WS-DONE TO TRUE
           ELSE
               PERFORM 2100-FORMAT-LINE
               PERFORM 2200-MARK-SWING
               PERFORM 2300-PLACE-LINE
           END-IF.
       2100-FORMAT-LINE.
           MOVE SPACES TO WS-LINE
           STRING COL-DATE(7:2) '/' COL-DATE(5:2) '/'
               COL-DATE(3:2) DELIMITED BY SIZE INTO WL-DATE
           MOVE COL-LITRES TO WL-LITRES
           MOVE COL-TEMP TO WL-TEMP
           EVALUATE TRUE
               WHEN COL-DUMPED MOVE 'DUMPED' TO WL-NOTE
               WHEN COL-WARM   MOVE 'WARM' TO WL-NOTE
               WHEN COL-KEYED  MOVE 'BY HAND' TO WL-NOTE
           END-EVALUATE.
       2200-MARK-SWING.
           IF WS-PREV-LTRS > 0
               COMPUTE WS-SWING = COL-LITRES - WS-PREV-LTRS
               IF WS-SWING * 4 > WS-PREV-LTRS
                   MOVE '++' TO WL-FLAG
               END-IF
               IF WS-SWING * -5 > WS-PREV-LTRS
                   MOVE '--' TO WL-FLAG
               END-IF
           END-IF
           MOVE COL-LITRES TO WS-PREV-LTRS.
       2300-PLACE-LINE.
           ADD 1 TO WS-ROW
           MOVE WS-LINE TO CROWO(WS-ROW)
           MOVE COL-KEY TO CA-LAST-KEY
           IF NOT COL-DUMPED
               ADD COL-LITRES TO WS-PAGE-LTRS
           END-IF
           IF WS-ROW = 8
               MOVE 'DY352I PF8 FOR MORE' TO CA-MSG
               SET WS-DONE TO TRUE
           END-IF.
       4000-WRITE-OFF.
           EXEC CICS READ FILE('DYCOLL') INTO(COL-REC) UPDATE
                RIDFLD(CA-LAST-KEY) RESP(WS-RESP) END-EXEC
           EVALUATE TRUE
               WHEN WS-RESP NOT = DFHRESP(NORMAL)
                   MOVE 'DY353E LIST THE TICKET FIRST' TO CA-MSG
               WHEN COL-PAID
                   MOVE 'DY354E ALREADY PAID FOR' TO CA-MSG
               WHEN COL-LITRES > 2500 AND NOT CA-SUPERVISOR
                   MOVE 'DY355E NEEDS A SUPERVISOR' TO CA-MSG
               WHEN OTHER
                   SET COL-DUMPED TO TRUE
                   EXEC CICS REWRITE FILE('DYCOLL') FROM(COL-REC)
                   END-EXEC
           END-EVALUATE.
       8000-SEND-LIST.
           IF WS-ROW > 0
               MOVE WS-PAGE-LTRS TO CSUMO
               COMPUTE CMEANO ROUNDED = WS-PAGE-LTRS / WS-ROW
               SET CA-SHOWN TO TRUE
           END-IF
           MOVE CA-MSG TO LSTMSGO
           EXEC CICS SEND MAP('CLST') MAPSET('DYM03') ERASE
           END-EXEC
           EXEC CICS RETURN TRANSID('DY35') COMMAREA(CA-AREA)
           END-EXEC.
