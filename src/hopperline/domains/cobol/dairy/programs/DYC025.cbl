       IDENTIFICATION DIVISION.
       PROGRAM-ID. DYC025.
      *----------------------------------------------------------
      * TRANSACTION DY25.  AMEND A MEMBER.  SUPERVISORS ONLY.
      * ONLY THE FIELDS THAT WERE KEYED ARE CHANGED.
      *----------------------------------------------------------
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       01  WS-RESP                 PIC S9(8) COMP.
       01  WS-OUTWARD              PIC X(4).
       01  WS-INWARD               PIC X(3).
       01  WS-NEW-VAT              PIC 9(5).
       01  WS-PEAK-DAY             PIC S9(7) COMP-3.
       01  WS-AUDIT                PIC X(40).
       COPY DYCOMM.
       COPY DYMEMB.
       COPY DYCHKP.
       COPY DYDATP.
       COPY DYM02.
       COPY DFHAID.
       LINKAGE SECTION.
       01  DFHCOMMAREA             PIC X(100).
       PROCEDURE DIVISION.
       0000-MAIN.
           MOVE DFHCOMMAREA TO CA-AREA
           EVALUATE TRUE
               WHEN CA-FIRST
                   MOVE 'DY250I KEY THE CHANGES' TO CA-MSG
               WHEN EIBAID = DFHENTER
                   PERFORM 1000-LOCK-MEMBER
                   PERFORM 2000-APPLY-CHANGES
               WHEN OTHER
                   SET CA-FIRST TO TRUE
                   EXEC CICS XCTL PROGRAM('DYC010')
                        COMMAREA(CA-AREA) END-EXEC
           END-EVALUATE
           SET CA-SHOWN TO TRUE
           MOVE CA-MSG TO MEMMSGO
           EXEC CICS SEND MAP('MEMB') MAPSET('DYM02') END-EXEC
           EXEC CICS RETURN TRANSID('DY25') COMMAREA(CA-AREA)
           END-EXEC.
       1000-LOCK-MEMBER.
           EXEC CICS READ FILE('DYMEMB') INTO(MEM-REC) UPDATE
                RIDFLD(CA-MEMBER) RESP(WS-RESP) END-EXEC
           EVALUATE WS-RESP
               WHEN DFHRESP(NORMAL)
                   SET CA-OK TO TRUE
               WHEN DFHRESP(NOTFND)
                   MOVE 'DY251E NO SUCH MEMBER' TO CA-MSG
                   SET CA-BAD TO TRUE
               WHEN OTHER
                   EXEC CICS ABEND ABCODE('DY25') END-EXEC
           END-EVALUATE.
       2000-APPLY-CHANGES.
           EXEC CICS RECEIVE MAP('MEMB') MAPSET('DYM02')
                RESP(WS-RESP) END-EXEC
           IF PCODEL > 0
               PERFORM 2100-EDIT-POSTCODE
           END-IF
           IF ACCTL > 0
               PERFORM 2200-EDIT-BANK
           END-IF
           IF VATSZL > 0
               PERFORM 2300-EDIT-VAT
           END-IF
           IF NEWSTL > 0
               PERFORM 2400-EDIT-STATUS
           END-IF
           PERFORM 3000-SAVE-MEMBER.
       2100-EDIT-POSTCODE.
           MOVE SPACES TO WS-OUTWARD WS-INWARD
           UNSTRING PCODEI DELIMITED BY ALL SPACE
               INTO WS-OUTWARD WS-INWARD
           IF WS-OUTWARD = SPACES OR WS-INWARD(1:1) NOT NUMERIC
               MOVE 'DY252E POSTCODE IS NOT VALID' TO CA-MSG
               SET CA-BAD TO TRUE
           ELSE
               MOVE FUNCTION UPPER-CASE(PCODEI) TO MEM-POSTCODE
           END-IF.
       2200-EDIT-BANK.
           SET CHK-BANK TO TRUE
           STRING SORTCDI ACCTI DELIMITED BY SIZE INTO CHK-TEXT
           CALL 'DYS910' USING CHK-PARMS
           IF NOT CHK-OK
               MOVE 'DY253E BANK DETAILS FAIL CHECK' TO CA-MSG
               SET CA-BAD TO TRUE
           ELSE
               MOVE SORTCDI TO MEM-SORT-CODE
               MOVE ACCTI TO MEM-ACCOUNT
               MOVE CA-TODAY TO MEM-BANK-CHGD
               SET MEM-BY-BANK TO TRUE
           END-IF.
      * A VAT MUST HOLD TWO DAYS OF THE SPRING PEAK FOR THE FARM
      * TO GO ON ALTERNATE DAY COLLECTION.
       2300-EDIT-VAT.
           COMPUTE WS-NEW-VAT = FUNCTION NUMVAL(VATSZI)
           COMPUTE WS-PEAK-DAY ROUNDED = MEM-LYR-LTRS * 1.3 / 365
           IF WS-NEW-VAT < 500 OR WS-NEW-VAT > 30000
               MOVE 'DY254E VAT IS 500 TO 30000 LITRES' TO CA-MSG
               SET CA-BAD TO TRUE
           ELSE
               MOVE WS-NEW-VAT TO MEM-VAT-SIZE
               IF WS-NEW-VAT >= WS-PEAK-DAY * 2
                   SET MEM-ALT-DAY TO TRUE
               ELSE
                   SET MEM-DAILY TO TRUE
               END-IF
           END-IF.
       2400-EDIT-STATUS.
           EVALUATE MEM-STATUS ALSO NEWSTI
               WHEN 'A' ALSO 'N'
                   PERFORM 2450-START-NOTICE
               WHEN 'N' ALSO 'A'
                   MOVE ZERO TO MEM-LEFT
                   SET MEM-ACTIVE TO TRUE
               WHEN 'A' ALSO 'S'
               WHEN 'S' ALSO 'A'
                   MOVE NEWSTI TO MEM-STATUS
               WHEN OTHER
                   MOVE 'DY255E STATUS CANNOT CHANGE SO' TO CA-MSG
                   SET CA-BAD TO TRUE
           END-EVALUATE.
       2450-START-NOTICE.
           IF MEM-ORGANIC OR MEM-LYR-LTRS > 2000000
               MOVE 12 TO DT-NUMBER
           ELSE
               MOVE 3 TO DT-NUMBER
           END-IF
           MOVE CA-TODAY TO DT-DATE
           SET DT-ADD-MONTHS TO TRUE
           CALL 'DYS900' USING DT-PARMS
           MOVE DT-OTHER TO MEM-LEFT
           SET MEM-ON-NOTICE TO TRUE.
       3000-SAVE-MEMBER.
           IF CA-BAD
               EXEC CICS SYNCPOINT ROLLBACK END-EXEC
           ELSE
               EXEC CICS REWRITE FILE('DYMEMB') FROM(MEM-REC)
               END-EXEC
               MOVE 'DY259I MEMBER AMENDED' TO CA-MSG
               IF MEM-BANK-CHGD = CA-TODAY
                   STRING 'BANK CHANGE ' MEM-NO ' AT ' EIBTRMID
                       DELIMITED BY SIZE INTO WS-AUDIT
                   EXEC CICS WRITEQ TD QUEUE('DYAU')
                        FROM(WS-AUDIT) END-EXEC
               END-IF
           END-IF.
