       IDENTIFICATION DIVISION.
       PROGRAM-ID. DYC060.
      *----------------------------------------------------------
      * TRANSACTION DY06.  FARM SHOP COUNTER: A SALE ON ACCOUNT,
      * OR WITH PF9 A RETURN OF GOODS.
      *----------------------------------------------------------
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       01  WS-RESP                 PIC S9(8) COMP.
       01  WS-GOODS                PIC S9(7)V99 COMP-3.
       01  WS-DISC-PCT             PIC 99V9.
       01  WS-TAX                  PIC S9(7)V99 COMP-3.
       01  WS-DUE                  PIC S9(7)V99 COMP-3.
       01  WS-HEADROOM             PIC S9(7)V99 COMP-3.
       01  ITM-REC.
           05  ITM-CODE            PIC X(6).
           05  ITM-GROUP           PIC XX.
               88  ITM-FEED        VALUE 'FD'.
               88  ITM-FERTILISER  VALUE 'FT'.
               88  ITM-FUEL        VALUE 'FU'.
               88  ITM-MEDICINE    VALUE 'VM'.
           05  ITM-PRICE           PIC S9(4)V99 COMP-3.
           05  ITM-PALLET          PIC 9(3).
       COPY DYCOMM.
       COPY DYSHOP.
       COPY DYM05.
       COPY DFHAID.
       LINKAGE SECTION.
       01  DFHCOMMAREA             PIC X(100).
       PROCEDURE DIVISION.
       0000-MAIN.
           MOVE DFHCOMMAREA TO CA-AREA
           IF CA-SHOWN
               PERFORM 1000-FIND-ITEM
               IF CA-OK
                   PERFORM 2000-DISCOUNT
                   PERFORM 2100-PRICE-LINE
                   PERFORM 2200-ADD-TAX
                   PERFORM 3000-POST-ACCOUNT
               END-IF
           END-IF
           SET CA-SHOWN TO TRUE
           MOVE CA-MSG TO SHPMSGO
           EXEC CICS SEND MAP('SALE') MAPSET('DYM05') END-EXEC
           EXEC CICS RETURN TRANSID('DY06') COMMAREA(CA-AREA)
           END-EXEC.
       1000-FIND-ITEM.
           EXEC CICS RECEIVE MAP('SALE') MAPSET('DYM05')
                RESP(WS-RESP) END-EXEC
           IF WS-RESP = DFHRESP(MAPFAIL) OR EIBAID = DFHPF3
               SET CA-FIRST TO TRUE
               EXEC CICS XCTL PROGRAM('DYC010') COMMAREA(CA-AREA)
               END-EXEC
           END-IF
           EXEC CICS READ FILE('DYITEM') INTO(ITM-REC)
                RIDFLD(SITEMI) RESP(WS-RESP) END-EXEC
           IF WS-RESP = DFHRESP(NORMAL) AND SQTYI > 0
               SET CA-OK TO TRUE
           ELSE
               MOVE 'DY061E CHECK ITEM AND QUANTITY' TO CA-MSG
               SET CA-BAD TO TRUE
           END-IF.
       2000-DISCOUNT.
           EVALUATE TRUE
               WHEN ITM-FUEL OR ITM-MEDICINE
                   MOVE 0 TO WS-DISC-PCT
               WHEN ITM-PALLET > 0 AND SQTYI >= ITM-PALLET
                   MOVE 7.5 TO WS-DISC-PCT
               WHEN OTHER
                   MOVE 2.5 TO WS-DISC-PCT
           END-EVALUATE
           IF ITM-FERTILISER AND CA-TODAY(5:2) > '09'
               ADD 3 TO WS-DISC-PCT
           END-IF.
       2100-PRICE-LINE.
           COMPUTE WS-GOODS ROUNDED =
               SQTYI * ITM-PRICE * (100 - WS-DISC-PCT) / 100
           IF SDELIVI = 'Y' AND WS-GOODS < 400
               ADD 18 TO WS-GOODS
           END-IF
           MOVE WS-GOODS TO SGOODSO.
       2200-ADD-TAX.
           EVALUATE TRUE
               WHEN ITM-FEED
                   MOVE ZERO TO WS-TAX
               WHEN ITM-FUEL AND SQTYI <= 2300
                   COMPUTE WS-TAX = WS-GOODS * 0.05
               WHEN OTHER
                   COMPUTE WS-TAX = WS-GOODS * 0.20
           END-EVALUATE
           ADD WS-GOODS WS-TAX GIVING WS-DUE.
       3000-POST-ACCOUNT.
           EXEC CICS READ FILE('DYSHOP') INTO(SHP-REC) UPDATE
                RIDFLD(CA-MEMBER) END-EXEC
           IF EIBAID = DFHPF9
               PERFORM 3200-TAKE-RETURN
           ELSE
               PERFORM 3100-CHECK-CREDIT
           END-IF
           IF CA-OK
               ADD WS-DUE TO SHP-BAL SHP-AGED(1) SHP-YTD-SALES
               MOVE WS-DUE TO SDUEO
               EXEC CICS REWRITE FILE('DYSHOP') FROM(SHP-REC)
               END-EXEC
           END-IF.
      * MEDICINES ARE NOT REFUSED TO A STOPPED ACCOUNT.
       3100-CHECK-CREDIT.
           COMPUTE WS-HEADROOM = SHP-LIMIT - SHP-BAL + SHP-DISPUTED
           EVALUATE TRUE
               WHEN SHP-LEGAL
               WHEN SHP-STOPPED AND NOT ITM-MEDICINE
                   MOVE 'DY062E CASH SALES ONLY' TO CA-MSG
                   SET CA-BAD TO TRUE
               WHEN WS-DUE > WS-HEADROOM
                   MOVE 'DY063E OVER THE CREDIT LIMIT' TO CA-MSG
                   SET CA-BAD TO TRUE
               WHEN OTHER
                   MOVE 'DY060I CHARGED TO ACCOUNT' TO CA-MSG
           END-EVALUATE.
       3200-TAKE-RETURN.
           IF ITM-MEDICINE OR WS-DUE > SHP-YTD-SALES
               MOVE 'DY064E CANNOT BE TAKEN BACK' TO CA-MSG
               SET CA-BAD TO TRUE
           ELSE
               IF WS-DUE > 100
                   COMPUTE WS-DUE ROUNDED = WS-DUE * 0.95
               END-IF
               MULTIPLY -1 BY WS-DUE
               MOVE 'DY065I CREDITED TO ACCOUNT' TO CA-MSG
           END-IF.
